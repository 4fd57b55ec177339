_target_: ris_jax.agents.direct.Direct
name: direct
