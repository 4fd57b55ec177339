# uav_delivery with random_layouts.
_others_as_in_: uav_delivery
ddqn: &shared
  steps: 4000000
  eval_every: 200000
  validation_samples: 128
  agent:
    hidden: [128, 128]
    mixing: mean
    loss: huber
    discount: 0.95
    reward_scale: 0.05
    learning_rate: 0.002
    decay: 0.0002
    target_rate: 0.02
    batch_size: 128
    exploration_steps: 500000
    epsilon_end: 0.08
dqn: *shared
ppo: &ppo
  steps: 6144000
  eval_every: 307200
  validation_samples: 64
  agent:
    environments: 128
    anneal_steps: 6144000
    discount: 0.9
    reward_scale: 0.02
ppo_cdt: *ppo
