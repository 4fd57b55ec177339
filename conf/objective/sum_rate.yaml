_target_: ris_jax.objectives.SumRate
name: sum_rate
