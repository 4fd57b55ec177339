# The mmWave paper's formulation, tuned on a fixed channel (M = 20, 45 dBm) and seeds from 100 up.
# An action changes no later reward, so any discount above 0 only adds noise to the targets.
td3:
  steps: 400_000
  eval_every: 20_000
  validation_samples: 64
  agent:
    hidden: paper
    width_cap: 32
    normalization: layer
    batch_size: 64
    replay_size: 4096
    learning_rate: 3.0e-3
    actor_learning_rate: 1.0e-4
    discount: 0.0
    noise: ou
    ou_reversion: 0.9
    noise_start: 0.2
    noise_end: 0.2
dqn: &dqn
  steps: 100_000
  eval_every: 5000
  validation_samples: 64
  agent:
    hidden: paper
    width_cap: 64
    environments: 16
    batch_size: 64
    replay_size: 4096
    discount: 0.5
    reward_scale: 0.1
    exploration_steps: 40_000
    epsilon_end: 0.1
ddqn: *dqn
