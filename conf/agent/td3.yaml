_target_: ris_jax.agents.td3.TD3
name: td3
