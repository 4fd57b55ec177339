"""A real surface: coarse phases, losses, and an amplitude that depends on the phase."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from ris_jax.physics.numerics import phasor, unit_modulus
from ris_jax.physics.surface import quantize


class AmplitudeModel(NamedTuple):
    """``β(θ) = floor + (1 - floor)·((sin(θ - shift) + 1)/2)^exponent`` (Abeywickrama et al. 2020).

    >>> round(float(AmplitudeModel().at(phasor(0.93 * math.pi))), 3)
    1.0
    """

    floor: ArrayLike = 0.2
    exponent: ArrayLike = 1.6
    shift_rad: ArrayLike = 0.43 * math.pi

    def at(self, setting: Array) -> Array:
        """β at the phases of the unit-modulus `setting`."""
        rise = (jnp.imag(setting * phasor(self.shift_rad).conj()) + 1) / 2
        # Rounding can leave [0, 1], and a power of exactly 0 has no finite gradient.
        return jnp.clip(rise, 1e-12, 1) ** self.exponent * (1 - self.floor) + self.floor


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Hardware:
    """What the elements make of the phases asked of them. The default is an ideal surface.

    >>> Hardware(bits=1, efficiency=0.25).realize(jnp.array([3 + 1j])).tolist()
    [(0.5+0j)]
    """

    bits: int | None = dataclasses.field(default=None, metadata={"static": True})
    efficiency: ArrayLike = 1.0
    """The share of power reflected; coefficients are scaled by its root."""
    amplitude: AmplitudeModel | None = None

    def respond(self, setting: Array) -> Array:
        """The reflection at the phases of the unit-modulus `setting`, whatever `bits` is."""
        gain = 1.0 if self.amplitude is None else self.amplitude.at(setting)
        return setting * (jnp.sqrt(self.efficiency) * gain)

    def rounding(self, wanted: Array) -> ArrayLike:
        """The turn that takes each entry of `wanted` to the nearest available phase."""
        if self.bits is None:
            return 1.0
        return jax.lax.stop_gradient(quantize(wanted, self.bits) * unit_modulus(wanted).conj())

    def phase_error(self, reflection: Array) -> Array:
        """How far the worst entry lies from a coefficient of its modulus and an available phase."""
        return jnp.abs(reflection * self.rounding(reflection) - reflection).max()

    def realize(self, wanted: Array) -> Array:
        """The reflection at the available phases nearest to those of `wanted`.

        Gradients pass straight through the rounding, so that B-bit designs can be learned.
        """
        setting = unit_modulus(wanted)
        if self.bits is not None:
            setting = quantize(setting, self.bits) + (setting - jax.lax.stop_gradient(setting))
        return self.respond(setting)
