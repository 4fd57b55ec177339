"""Kinds of surface: a setting, the link that it makes, and its limits."""

from ris_jax.surfaces.active import Active
from ris_jax.surfaces.base import Design, Link, Surface
from ris_jax.surfaces.beyond_diagonal import BeyondDiagonal
from ris_jax.surfaces.passive import Passive
from ris_jax.surfaces.star import Star

__all__ = ["Active", "BeyondDiagonal", "Design", "Link", "Passive", "Star", "Surface"]
