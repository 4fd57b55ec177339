"""Signal quality and rates. Every rate is in bit/s/Hz."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from ris_jax.physics.numerics import abs2, largest_part, matmul


def precise_snr_db() -> float:
    """The highest SNR at which rates are right: beyond it, rounding errors outweigh the noise."""
    return 290.0 if jax.config.values["jax_enable_x64"] else 120.0


def sinr(
    h: Complex[Array, "users antennas"],
    precoder: Complex[Array, "antennas users"],
    noise: Float[ArrayLike, ""],
) -> Float[Array, " users"]:
    """Signal to interference and noise ratio of each user, linear.

    With ``A = h @ precoder``, user k gets ``|A_kk|² / (Σ_{j≠k} |A_kj|² + noise)``.

    >>> sinr(jnp.eye(2), jnp.eye(2), 0.5).round(3)
    Array([2., 2.], dtype=float32)
    """
    # In units of the noise's amplitude, squares of physical gains stay within float32.
    scale = jax.lax.stop_gradient(jnp.where(jnp.greater(noise, 0), noise, 1.0))
    signal, interference = split_powers(matmul(h, precoder) * jax.lax.rsqrt(scale))
    return signal / (interference + noise / scale)


def split_powers(
    received: Complex[Array, "users users"],
) -> tuple[Float[Array, " users"], Float[Array, " users"]]:
    """Each user's signal and interference power, from the amplitudes ``h @ precoder``."""
    return own_and_others(abs2(received))


def own_and_others(
    power: Float[Array, "users users"],
) -> tuple[Float[Array, " users"], Float[Array, " users"]]:
    """The diagonal, and each row's sum without it."""
    own = jnp.eye(len(power), dtype=bool)
    # Total minus signal would cancel to nothing at high SNR.
    return jnp.where(own, power, 0).sum(1), jnp.where(own, 0, power).sum(1)


def capacity(snr: ArrayLike) -> Array:
    """``log2(1 + snr)``, accurate for tiny ratios."""
    return jnp.log1p(snr) / jnp.log(2)


def user_rates(
    h: Complex[Array, "users antennas"],
    precoder: Complex[Array, "antennas users"],
    noise: Float[ArrayLike, ""],
) -> Float[Array, " users"]:
    """``log2(1 + SINR_k)`` for each user."""
    return capacity(sinr(h, precoder, noise))


def sum_rate(
    h: Complex[Array, "users antennas"],
    precoder: Complex[Array, "antennas users"],
    noise: Float[ArrayLike, ""],
    weights: Float[ArrayLike, " #users"] = 1.0,
) -> Float[Array, ""]:
    """``Σ_k weight_k · log2(1 + SINR_k)``.

    >>> round(float(sum_rate(jnp.eye(2), jnp.eye(2), 1.0, jnp.array([1.0, 0.5]))), 3)
    1.5
    """
    return jnp.sum(weights * user_rates(h, precoder, noise))


def secrecy_rates(
    h: Complex[Array, "users antennas"],
    eavesdropper: Complex[Array, " antennas"],
    precoder: Complex[Array, "antennas users"],
    noise: Float[ArrayLike, ""],
) -> Float[Array, " users"]:
    """Each user's rate less the eavesdropper's rate on the same stream, and at least 0.

    >>> secrecy_rates(jnp.eye(2), jnp.array([1.0, 0.0]), jnp.eye(2), 1.0).round(3)
    Array([0., 1.], dtype=float32)
    """
    overheard = user_rates(jnp.broadcast_to(eavesdropper, h.shape), precoder, noise)
    return jnp.maximum(user_rates(h, precoder, noise) - overheard, 0)


def limit_power(precoder: Array, power: Float[ArrayLike, ""]) -> Array:
    """`precoder`, scaled down if need be so that ``Σ|precoder|² <= power``.

    >>> limit_power(jnp.array([0.0, 8.0]), 25.0)
    Array([0., 5.], dtype=float32)
    """
    scale = largest_part(precoder)
    shape = precoder * (1 / scale)
    used = jnp.sum(abs2(shape))
    return shape * jnp.minimum(scale, jnp.sqrt(power / jnp.where(used > 0, used, 1)))
