# Wherever a policy's surface is focused. Equal shares are a good start there, so runs are short.
_others_as_in_: downlink_structured
td3: &td3
  steps: 400_000
  eval_every: 40_000
  validation_samples: 1024
  agent:
    <<: &actor_critic
      hidden: [128, 128]
      activation: silu
      normalization: layer
      centered: true
      batch_size: 256
      replay_size: 200_000
      updates: 2
      warmup_steps: 5000
      learning_rate: 3.0e-3
      decay: 1.0e-3
    noise_start: 0.5
    noise_end: 0.15
    exploration_steps: 150_000
    saturation_penalty: 0.001
ddpg: *td3
sac:
  <<: *td3
  steps: 240_000
  agent:
    <<: *actor_critic
    temperature: 0.03
