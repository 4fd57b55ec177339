# Pilots on users who move. A step is one frame. Tuned on seeds from 100 up.
direct:
  steps: 64_000
  eval_every: 32_000
  validation_samples: 256
  agent:
    environments: 8
    window: 20
    width: 32
    depth: 1
    learning_rate: 3.0e-3
    gradient_clip: 0.2
    schedule_steps: 64_000
ppo: &ppo
  steps: 1_024_000
  eval_every: 128_000
  validation_samples: 256
  agent:
    environments: 128
    discount: 0.8
    reward_scale: 0.04
    entropy: 0.003
    anneal_steps: 1_024_000
ppo_cdt: *ppo
dqn: &dqn
  steps: 1_000_000
  eval_every: 125_000
  validation_samples: 256
  agent:
    hidden: [64, 64]
    mixing: mean
    centered: true
    discount: 0.9
    batch_size: 128
    learning_rate: 2.0e-3
    decay: 5.0e-4
    target_rate: 0.02
    exploration_steps: 300_000
ddqn: *dqn
td3: &td3
  steps: 600_000
  eval_every: 75_000
  validation_samples: 256
  agent:
    <<: &actor_critic
      hidden: [64, 64]
      normalization: layer
      centered: true
      discount: 0.9
      batch_size: 128
      updates: 2
      learning_rate: 2.0e-3
      decay: 3.0e-4
      target_rate: 0.02
    noise_start: 0.6
    noise_end: 0.2
    exploration_steps: 200_000
    saturation_penalty: 0.003
ddpg: *td3
sac:
  <<: *td3
  agent:
    <<: *actor_critic
    temperature: 0.03
