"""The weighted sum-rate problem that the solvers take, and the design that they return."""

from typing import NamedTuple

from jaxtyping import Array, ArrayLike, Complex, Float

from ris_jax.physics import Channels, Hardware, effective_channel, sum_rate


class Design(NamedTuple):
    """A precoder with total power at most 1, and the reflection that the hardware gives."""

    precoder: Complex[Array, "antennas users"]
    reflection: Complex[Array, "surfaces elements"]


class Problem(NamedTuple):
    """One draw, with its channels scaled by `ris_jax.physics.scale_to_unit_noise`."""

    channels: Channels
    weights: Float[ArrayLike, " #users"] = 1.0
    hardware: Hardware = Hardware()

    @property
    def surface_shape(self) -> tuple[int, ...]:
        """Surfaces and elements."""
        return self.channels.bs_ris.shape[:2]

    def rate(self, design: Design) -> Float[Array, ""]:
        """The weighted sum rate in bit/s/Hz."""
        h = effective_channel(self.channels, design.reflection)
        return sum_rate(h, design.precoder, 1.0, self.weights)
