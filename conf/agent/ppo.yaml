_target_: ris_jax.agents.ppo.PPO
name: ppo
