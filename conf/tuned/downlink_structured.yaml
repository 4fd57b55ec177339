# Sum-rate scenarios in the structured formulation. Tuned on seeds from 100 up.
td3: &td3
  steps: 160_000
  eval_every: 16_000
  agent:
    <<: &actor_critic
      hidden: [64, 64]
      batch_size: 64
      replay_size: 32_768
      updates: 8
      warmup_steps: 2000
      learning_rate: 4.0e-3
      anneal_steps: 158_000
      anneal_to: 0.03
      exploration_steps: 120_000
      saturation_penalty: 0.002
      early_penalty: 0.9
    noise_start: 0.6
    noise_end: 0.3
ddpg: *td3
dqn: &dqn
  steps: 500_000
  eval_every: 25_000
  agent:
    hidden: [64, 64]
    batch_size: 128
    replay_size: 20_000
    learning_rate: 2.0e-3
    decay: 1.0e-3
    epsilon_end: 0.1
ddqn: *dqn
ppo: &ppo
  steps: 409_600
  eval_every: 25_600
  agent:
    environments: 512
    rollout_steps: 1
    anneal_steps: 409_600
ppo_cdt: *ppo
sac:
  <<: *td3
  agent:
    <<: *actor_critic
    temperature: 0.03
