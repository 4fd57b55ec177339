_target_: ris_jax.scenarios.mmwave.MmWave
name: mmwave
