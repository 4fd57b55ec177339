"""Path loss and fading."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray


def path_loss_db(distance_m: ArrayLike, at_1m_db: ArrayLike, per_decade_db: ArrayLike) -> Array:
    """``at_1m_db + per_decade_db · log10(distance)``.

    >>> round(float(path_loss_db(100.0, 61.4, 20.0)), 1)
    101.4
    """
    return at_1m_db + per_decade_db * jnp.log10(distance_m)


def complex_normal(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Array:
    """Independent draws of CN(0, 1)."""
    real, imaginary = jax.random.normal(key, (2, *shape)) * 0.5**0.5
    return jax.lax.complex(real, imaginary)


def rician(line_of_sight: Array, scattering: Array, factor: ArrayLike) -> Array:
    """``sqrt(k/(1+k)) · line_of_sight + sqrt(1/(1+k)) · scattering``, with `factor` k linear.

    >>> float(rician(jnp.array(5.0), jnp.array(2.0), 0.0))
    2.0
    """
    return (jnp.sqrt(factor) * line_of_sight + scattering) / jnp.sqrt(1 + jnp.asarray(factor))
