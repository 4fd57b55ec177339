"""The config groups, installed as ``ris_jax.conf`` and read through `ris_jax.presets`."""
