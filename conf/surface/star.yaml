_target_: ris_jax.surfaces.Star
name: star
