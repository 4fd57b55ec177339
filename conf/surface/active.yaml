_target_: ris_jax.surfaces.Active
name: active
