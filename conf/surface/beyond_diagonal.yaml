_target_: ris_jax.surfaces.BeyondDiagonal
name: beyond_diagonal
