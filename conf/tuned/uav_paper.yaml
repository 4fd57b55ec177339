# formulation=paper: 300 episodes of 3000 slots, a 3-20-1890 network and one update a slot.
# The paper gives the network, optimiser, batch and discount; the other values are assumed.
# agent.update_every=3000 gives the printed algorithm's one update an episode.
ddqn: &shared
  steps: 900000
  eval_every: 30000
  validation_samples: 8
  agent:
    environments: 1
    hidden: [20]
    normalization: batch
    optimizer: rmsprop
    batch_size: 32
    discount: 0.9
    learning_rate: 0.0001
    replay_size: 3200
    warmup_steps: 3200
    target_every: 10
    target_rate: 0.05
    exploration_steps: 450000
    epsilon_end: 0.1
dqn: *shared
ppo: &ppo
  steps: 512000
  eval_every: 25600
  validation_samples: 8
  agent:
    environments: 128
    anneal_steps: 512000
    discount: 0.9
    reward_scale: 0.01
ppo_cdt: *ppo
