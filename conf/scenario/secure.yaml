_target_: ris_jax.scenarios.secure.Secure
name: secure
