_target_: ris_jax.scenarios.rician.Rician
name: rician
