_target_: ris_jax.agents.td3.TD3
name: ddpg
critics: 1
delay: 1
target_noise: 0
