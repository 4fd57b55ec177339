"""Secure transmission past an eavesdropper, by steering one surface over its DFT beams."""

from ris_jax.scenarios.secure.scenario import Secure

__all__ = ["Secure"]
