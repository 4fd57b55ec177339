"""The Hydra config groups, installed as ``ris_jax.conf``."""
