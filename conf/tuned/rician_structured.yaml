# For focus_steps=0. With a direct link the best actions lie inside the range, so TD3 needs a finer critic.
_others_as_in_: downlink_structured
td3: &td3
  steps: 1_000_000
  eval_every: 50_000
  validation_samples: 2048
  agent:
    <<: &actor_critic
      hidden: [128, 128]
      activation: silu
      normalization: layer
      batch_size: 256
      replay_size: 200_000
      updates: 2
      warmup_steps: 5000
      learning_rate: 3.0e-3
      decay: 6.0e-4
    noise_start: 0.6
    noise_end: 0.15
    exploration_steps: 200_000
    saturation_penalty: 0.001
ddpg: *td3
sac:
  <<: *td3
  steps: 240_000
  eval_every: 40_000
  agent:
    <<: *actor_critic
    temperature: 0.03
