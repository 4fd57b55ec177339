"""Path loss and fading."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from ris_jax.physics.numerics import computed_once, phasor


def path_loss_db(distance_m: ArrayLike, at_1m_db: ArrayLike, per_decade_db: ArrayLike) -> Array:
    """``at_1m_db + per_decade_db · log10(distance)``.

    >>> round(float(path_loss_db(100.0, 61.4, 20.0)), 1)
    101.4
    """
    return jnp.log10(distance_m) * per_decade_db + at_1m_db


def complex_normal(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Array:
    """Independent draws of CN(0, 1): an exponential power at a uniform phase (Box and Muller)."""
    # The generator gives two words a call, and `jax.random.normal` makes one real number of them.
    # They are drawn flat, because short trailing axes keep it from vectorising.
    words = jax.random.key_data(jax.random.split(key, math.prod(shape)))
    power, turn = ((words[:, i].astype(float) + 0.5) * 2.0**-32 for i in (0, -1))
    return computed_once(jnp.sqrt(-jnp.log(power)) * phasor(2 * jnp.pi * turn)).reshape(shape)


def rician(line_of_sight: Array, scattering: Array, factor: ArrayLike) -> Array:
    """``sqrt(k/(1+k)) · line_of_sight + sqrt(1/(1+k)) · scattering``, with `factor` k linear.

    >>> float(rician(jnp.array(5.0), jnp.array(2.0), 0.0))
    2.0
    """
    scale = jax.lax.rsqrt(1.0 + jnp.asarray(factor))
    return (jnp.sqrt(factor) * line_of_sight + scattering) * scale


def correlation_root(columns: int, rows: int, spacing_wavelengths: float) -> np.ndarray:
    """The symmetric root of ``R = sinc(2·distance/wavelength)`` over a grid, rows running fastest.

    ``scattering @ root`` then has covariance R. Close spacing makes R singular, so the root comes
    from its eigenvalues, once and in float64.

    >>> np.allclose(correlation_root(3, 1, 0.5), np.eye(3))
    True
    """
    column, row = np.indices((columns, rows)).reshape(2, -1) * spacing_wavelengths
    distance = np.hypot(column[:, None] - column, row[:, None] - row)
    values, vectors = np.linalg.eigh(np.sinc(2 * distance))
    return vectors * values.clip(0) ** 0.5 @ vectors.T
