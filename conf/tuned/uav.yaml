# For uav and uav_blocked. DQN gets the same settings, so the two differ in their target alone.
ddqn: &shared
  steps: 320000
  eval_every: 16000
  validation_samples: 8
  agent:
    hidden: [64, 64]
    mixing: mean
    centered: true
    discount: 0.9
    learning_rate: 0.003
    anneal_steps: 320000
    anneal_to: 0.03
    target_rate: 0.02
    batch_size: 128
    exploration_steps: 120000
    epsilon_end: 0.15
dqn: *shared
ppo: &ppo
  steps: 1024000
  eval_every: 51200
  validation_samples: 8
  agent:
    environments: 128
    anneal_steps: 1024000
    discount: 0.9
    reward_scale: 0.01
ppo_cdt: *ppo
