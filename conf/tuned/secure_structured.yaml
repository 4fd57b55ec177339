# A beam's worth shows within a few steps, and a short horizon gives less noisy advantages.
ppo:
  steps: 2048000
  eval_every: 128000
  agent:
    environments: 128
    discount: 0.8
    reward_scale: 0.04
    anneal_steps: 2048000
ppo_cdt:
  steps: 4096000
  eval_every: 256000
  validation_samples: 2048
  agent:
    environments: 128
    discount: 0.7
    gae_lambda: 0.7
    entropy: 0.02
    reward_scale: 0.04
    learning_rate: 0.02
    anneal_steps: 4096000
    anneal_to: 0.02
    axis_steps: 600
dqn: &dqn
  steps: 1_000_000
  eval_every: 100_000
  agent:
    hidden: [64, 64]
    normalization: layer
    centered: true
    discount: 0.7
    reward_scale: 0.2
    batch_size: 128
    learning_rate: 3.0e-3
    decay: 5.0e-4
    target_rate: 0.02
    exploration_steps: 300_000
ddqn: *dqn
