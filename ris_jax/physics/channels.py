"""The links of a surface-aided downlink, and the channel that they make together."""

from typing import NamedTuple, Self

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

    @property
    def surface_shape(self) -> tuple[int, int]:
        """Surfaces and elements."""
        return self.bs_ris.shape[-3], self.bs_ris.shape[-2]

    def through(self, coefficients: Complex[Array, "surfaces #users elements"]) -> Array:
        """The effective channel when each user sees these coefficients."""
        return self.direct + matmul(self.ris_user * coefficients, self.bs_ris).sum(0)

    def amplified(self, gain: ArrayLike) -> Self:
        """The channels with every path to a user multiplied by `gain`."""
        # Only the product of the two hops reaches a user, so the larger array is left as it is.
        return self._replace(direct=self.direct * gain, ris_user=self.ris_user * gain)

    def element_paths(self, precoder: Array) -> tuple[Array, Array]:
        """Two factors of ``[surfaces, elements, users, streams]``: what passes each element."""
        return self.ris_user.swapaxes(1, 2)[..., None], matmul(self.bs_ris, precoder)[:, :, None]

    def as_cascade(self) -> "Cascade":
        """The same draw with the two hops multiplied."""
        return Cascade(self.direct, self.ris_user[..., None] * self.bs_ris[:, None])


class Cascade(NamedTuple):
    """One draw with the path through each element given whole. It need not factor into two hops.

    Of `Channels` it is ``cascaded[g,k,m,n] = ris_user[g,k,m] · bs_ris[g,m,n]``.
    """

    direct: Complex[Array, "users antennas"]
    cascaded: Complex[Array, "surfaces users elements antennas"]

    @property
    def surface_shape(self) -> tuple[int, int]:
        """Surfaces and elements."""
        return self.cascaded.shape[-4], self.cascaded.shape[-2]

    def through(self, coefficients: Complex[Array, "surfaces #users elements"]) -> Array:
        """The effective channel when each user sees these coefficients."""
        return self.direct + jnp.sum(self.cascaded * coefficients[..., None], (0, 2))

    def amplified(self, gain: ArrayLike) -> Self:
        """The channels with every path to a user multiplied by `gain`."""
        return self._replace(direct=self.direct * gain, cascaded=self.cascaded * gain)

    def element_paths(self, precoder: Array) -> tuple[Array, Array]:
        """Two factors of ``[surfaces, elements, users, streams]``: what passes each element."""
        paths = matmul(self.cascaded, precoder).swapaxes(1, 2)
        return jnp.ones_like(paths[:, :, :1, :1]), paths

    def as_cascade(self) -> Self:
        """Itself."""
        return self


type AnyChannels = Channels | Cascade


def effective_channel(
    channels: AnyChannels, reflection: Complex[Array, "surfaces elements"]
) -> Complex[Array, "users antennas"]:
    """``direct + Σ_g ris_user[g] @ diag(reflection[g]) @ bs_ris[g]``, linear in the elements.

    >>> link = jnp.array([1, 1j])
    >>> channels = Channels(jnp.zeros((1, 1)), link.reshape(1, 2, 1), link.reshape(1, 1, 2))
    >>> effective_channel(channels, jnp.array([[1, -1]])).tolist()
    [[(2+0j)]]
    """
    return channels.through(reflection[:, None, :])


def scale_to_unit_noise(
    channels: AnyChannels, power_dbm: ArrayLike, noise_dbm: ArrayLike
) -> AnyChannels:
    """The channels that give the same SINRs with transmit power 1 and noise 1.

    Physical amplitudes near 1e-10 underflow float32 once squared twice, so solvers work on these.
    A precoder for them becomes physical when multiplied by ``sqrt(power in watt)``.

    >>> tiny = Channels(jnp.full((1, 1), 1e-6), jnp.ones((1, 1, 1)), jnp.ones((1, 1, 1)))
    >>> round(float(scale_to_unit_noise(tiny, 30.0, -90.0).direct[0, 0]), 3)
    1.0
    """
    return channels.amplified(db_to_amplitude(jnp.asarray(power_dbm) - noise_dbm))


def estimate_channels(key: PRNGKeyArray, channels: AnyChannels, error: ArrayLike) -> AnyChannels:
    """``h + e`` with ``e ~ CN(0, error · mean power of that link)``.

    A link joins two nodes, such as one surface and one user, and its mean is over its entries.
    """

    def noisy(key: PRNGKeyArray, link: Array, axes: tuple[int, ...]) -> Array:
        scale = largest_part(link, axes)
        power = abs2(link * (1 / scale)).mean(axes, keepdims=True)
        return link + scale * jnp.sqrt(error * power) * complex_normal(key, link.shape)

    entries = ((1,), (1, 2), (2,)) if isinstance(channels, Channels) else ((1,), (2, 3))
    return type(channels)(*map(noisy, jax.random.split(key, len(entries)), channels, entries))
