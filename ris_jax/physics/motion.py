"""What a receiver's motion does to its links."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

LIGHT_M_PER_NS = 0.299792458
NODES, FAR = 32, 40.0
"""Below `FAR`, so many nodes give J0 to within rounding."""


def bessel_j0(x: ArrayLike) -> Array:
    """``J0(x)``: the mean of ``cos(x · sin θ)``, or far from 0 its asymptotic series.

    >>> [round(float(bessel_j0(x)), 4) for x in (0.0, 2.0, 100.0)]
    [1.0, 0.2239, 0.02]
    """
    x = jnp.abs(jnp.asarray(x, float))
    near = jnp.cos(x[..., None] * jnp.sin((jnp.arange(NODES) + 0.5) * jnp.pi / (2 * NODES)))
    far = jnp.maximum(x, FAR)
    wave = jnp.cos(far - jnp.pi / 4 - 1 / (8 * far)) * (1 - 1 / (16 * far**2))
    return jnp.where(x < FAR, near.mean(-1), wave * jnp.sqrt(2 / (jnp.pi * far)))


def path_radians(length_m: ArrayLike, carrier_ghz: ArrayLike) -> Array:
    """``2π · length / wavelength``."""
    return 2 * jnp.pi / LIGHT_M_PER_NS * jnp.multiply(length_m, carrier_ghz)


def aged(scattering: Array, fresh: Array, moved_m: ArrayLike, carrier_ghz: ArrayLike) -> Array:
    """``ρ · scattering + sqrt(1 - ρ²) · fresh``, with Clarke's ``ρ = J0(2π · moved / λ)``."""
    kept = jnp.minimum(bessel_j0(path_radians(moved_m, carrier_ghz)), 1)
    return kept * scattering + jnp.sqrt(1 - kept**2) * fresh
