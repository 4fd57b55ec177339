_target_: ris_jax.objectives.MaxMin
name: max_min
