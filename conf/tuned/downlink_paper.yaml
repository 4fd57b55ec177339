# The mmWave paper's formulation, tuned on fixed channels with seeds from 100 up.
# Random designs earn next to nothing, so rewards are scaled up until they outweigh the networks'
# first errors. Centring keeps the values small at the paper's discount.
td3: &td3
  steps: 150_000
  eval_every: 7500
  validation_samples: 64
  agent:
    <<: &actor_critic
      hidden: paper
      width_cap: 32
      normalization: layer
      batch_size: 64
      replay_size: 4096
      learning_rate: 3.0e-3
      actor_learning_rate: 1.0e-4
      discount: 0.99
      reward_scale: 1000.0
      centered: true
    decay: 1.0e-5
    noise: ou
    ou_reversion: 0.9
    noise_start: 0.2
    noise_end: 0.2
ddpg: *td3
dqn: &dqn
  steps: 100_000
  eval_every: 5000
  validation_samples: 64
  agent:
    hidden: paper
    width_cap: 32
    environments: 16
    batch_size: 32
    replay_size: 4096
    learning_rate: 3.0e-4
    discount: 0.5
    reward_scale: 10.0
    centered: true
    exploration_steps: 40_000
    epsilon_end: 0.1
ddqn: *dqn
sac:
  <<: *td3
  agent:
    <<: *actor_critic
    temperature: 0.001
    target_entropy: -2.0
ppo: &ppo
  steps: 256_000
  eval_every: 12_800
  validation_samples: 64
  agent:
    hidden: [32]
    critic_hidden: [32]
    discount: 0.5
    entropy: 0.001
    anneal_steps: 256_000
ppo_cdt: *ppo
