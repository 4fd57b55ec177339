_target_: ris_jax.surfaces.Passive
name: passive
