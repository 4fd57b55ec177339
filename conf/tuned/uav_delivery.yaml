# DQN gets the same settings, so the two differ in their target alone.
ddqn: &shared
  steps: 2000000
  eval_every: 25000
  validation_samples: 8
  agent:
    hidden: [128, 128]
    mixing: mean
    loss: huber
    discount: 0.9
    reward_scale: 0.05
    learning_rate: 0.002
    decay: 0.0003
    target_rate: 0.02
    batch_size: 128
    exploration_steps: 500000
    epsilon_end: 0.08
dqn: *shared
ppo: &ppo
  steps: 2048000
  eval_every: 102400
  validation_samples: 8
  agent:
    environments: 128
    anneal_steps: 2048000
    discount: 0.9
    reward_scale: 0.02
ppo_cdt: *ppo
