"""The three links of a surface-aided downlink, and the channel that they make together."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, PRNGKeyArray

from ris_jax.physics.numerics import abs2, largest_part, matmul
from ris_jax.physics.propagation import complex_normal
from ris_jax.physics.units import db_to_amplitude


class Channels(NamedTuple):
    """One draw. Arrays are stored as they multiply: no formula conjugates or transposes them."""

    direct: Complex[Array, "users antennas"]
    bs_ris: Complex[Array, "surfaces elements antennas"]
    ris_user: Complex[Array, "surfaces users elements"]


def effective_channel(
    channels: Channels, reflection: Complex[Array, "surfaces elements"]
) -> Complex[Array, "users antennas"]:
    """``direct + Σ_g ris_user[g] @ diag(reflection[g]) @ bs_ris[g]``, linear in the elements.

    >>> link = jnp.array([1, 1j])
    >>> channels = Channels(jnp.zeros((1, 1)), link.reshape(1, 2, 1), link.reshape(1, 1, 2))
    >>> effective_channel(channels, jnp.array([[1, -1]])).tolist()
    [[(2+0j)]]
    """
    reflected = matmul(channels.ris_user * reflection[:, None, :], channels.bs_ris)
    return channels.direct + reflected.sum(0)


def scale_to_unit_noise(channels: Channels, power_dbm: ArrayLike, noise_dbm: ArrayLike) -> Channels:
    """The channels that give the same SINRs with transmit power 1 and noise 1.

    Physical amplitudes near 1e-10 underflow float32 once squared twice, so solvers work on these.
    A precoder for them becomes physical when multiplied by ``sqrt(power in watt)``.

    >>> tiny = Channels(jnp.full((1, 1), 1e-6), jnp.ones((1, 1, 1)), jnp.ones((1, 1, 1)))
    >>> round(float(scale_to_unit_noise(tiny, 30.0, -90.0).direct[0, 0]), 3)
    1.0
    """
    gain = db_to_amplitude(jnp.asarray(power_dbm) - noise_dbm)
    # Only the product of the two hops matters, so the larger array is left as it is.
    return Channels(channels.direct * gain, channels.bs_ris, channels.ris_user * gain)


def estimate_channels(key: PRNGKeyArray, channels: Channels, error: ArrayLike) -> Channels:
    """``h + e`` with ``e ~ CN(0, error · mean power of that link)``.

    A link joins two nodes, such as one surface and one user, and its mean is over its entries.
    """

    def noisy(key: PRNGKeyArray, link: Array, axes: tuple[int, ...]) -> Array:
        scale = largest_part(link, axes)
        power = abs2(link * (1 / scale)).mean(axes, keepdims=True)
        return link + scale * jnp.sqrt(error * power) * complex_normal(key, link.shape)

    entries = ((1,), (1, 2), (2,))
    return Channels(*map(noisy, jax.random.split(key, 3), channels, entries))
