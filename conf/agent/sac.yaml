_target_: ris_jax.agents.sac.SAC
name: sac
