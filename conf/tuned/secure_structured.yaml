# A beam's worth shows within a few steps, and a short horizon gives less noisy advantages.
ppo_cdt: &ppo
  steps: 2048000
  eval_every: 128000
  agent:
    environments: 128
    discount: 0.8
    reward_scale: 0.04
    anneal_steps: 2048000
ppo: *ppo
