_target_: ris_jax.objectives.MinPower
name: min_power
