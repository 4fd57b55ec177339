"""The ``ris-jax`` command, and the only package that imports Hydra."""
