"""A surface whose elements amplify, and add noise before they do."""

import dataclasses
from typing import ClassVar, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ris_jax.fields import Decibels, NoiseDbm, PowerDbm
from ris_jax.physics import Channels, abs2, db_to_amplitude, db_to_power, matmul, normalize
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.numerics import largest_part
from ris_jax.physics.precoding import Precoder
from ris_jax.surfaces.base import Design, Link, Setting, Surface


class Active(Surface):
    """Coefficients c ``[surfaces, elements]`` of any modulus, under a limit on the output.

    With element noise v, user k's noise grows by ``v·Σ|ris_user[k]·c|²``, and each surface sends
    ``Σ_m |c_m|²·(Σ_k |(bs_ris @ precoder)[m,k]|² + v)``.
    """

    obeys: ClassVar[tuple[str, ...]] = ("bits",)
    needs_hops: ClassVar[bool] = True
    binds_precoder: ClassVar[bool] = True

    name: str = "active"
    power_dbm: PowerDbm = dataclasses.field()
    """The most that each surface may send."""
    noise_dbm: NoiseDbm = dataclasses.field()
    max_gain_db: Decibels | None = None

    @override
    def project(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        raw = raw * self.hardware.rounding(raw)
        if self.max_gain_db is not None:
            raw *= jax.lax.rsqrt(jnp.maximum(abs2(raw / db_to_amplitude(self.max_gain_db)), 1))
        return raw * jax.lax.rsqrt(jnp.maximum(self._loads(channels, precoder, raw), 1))[:, None]

    @override
    def link(self, channels: AnyChannels, setting: Setting) -> Link:
        assert isinstance(channels, Channels)
        passed_on = channels.ris_user * (setting * self._noise_amplitude)[:, None]
        return Link(channels.through(setting[:, None]), 1 + abs2(passed_on).sum((0, 2)))

    @override
    def violation(self, channels: AnyChannels, design: Design) -> Array:
        setting = design.reflection
        limits = [self._loads(channels, *design).max() - 1]
        limits.append(self.hardware.phase_error(setting / largest_part(setting)))
        if self.max_gain_db is not None:
            limits.append(jnp.abs(setting).max() / db_to_amplitude(self.max_gain_db) - 1)
        return jnp.stack(limits).max()

    @override
    def output(self, channels: AnyChannels, design: Design) -> ArrayLike:
        return self._loads(channels, *design).sum() * db_to_power(self.power_dbm - self.budget_dbm)

    @override
    def scaled_up(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        raw = normalize(raw, 1) / largest_part(self._incident(channels, precoder), (1, 2))[..., 0]
        loads = self._loads(channels, precoder, raw)
        return raw * jax.lax.rsqrt(jnp.where(loads > 0, loads, 1))[:, None]

    @override
    def reach(
        self, first: np.ndarray, second: np.ndarray, power_dbm: float, noise_dbm: float
    ) -> np.ndarray:
        """A user's SNR passes neither that at the elements nor that of the surface's own power."""
        at_elements = first * 10 ** ((noise_dbm - self.noise_dbm) / 20)
        return np.minimum(at_elements, second * 10 ** ((self.power_dbm - power_dbm) / 20))

    @override
    def element_options(self, element: Array, turns: Array) -> Array:
        return element * turns

    @property
    def _noise_amplitude(self) -> Array:
        return db_to_amplitude(self.noise_dbm - self.budget_dbm)

    def _incident(self, channels: AnyChannels, precoder: Precoder) -> Array:
        """Each stream's amplitude at each element, and last the noise's, in units of the limit."""
        assert isinstance(channels, Channels)
        streams = matmul(channels.bs_ris, precoder)
        noise = jnp.broadcast_to(self._noise_amplitude, (*streams.shape[:2], 1))
        per_limit = db_to_amplitude(self.budget_dbm - self.power_dbm)
        return jnp.concatenate([streams, noise], -1) * per_limit

    def _loads(
        self, channels: AnyChannels, precoder: Precoder, setting: Setting
    ) -> Float[Array, " surfaces"]:
        """Each surface's output as a share of its limit."""
        return abs2(setting[..., None] * self._incident(channels, precoder)).sum((1, 2))
