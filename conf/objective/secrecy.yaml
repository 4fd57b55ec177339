_target_: ris_jax.objectives.Secrecy
name: secrecy
