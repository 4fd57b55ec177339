"""A surface that reflects to the users in front of it and transmits to those behind."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, override

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.fields import InputError, Natural
from ris_jax.physics import abs2, normalize, unit_modulus
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.precoding import Precoder
from ris_jax.surfaces.base import Chart, Design, Setting, Surface


class Star(Surface):
    """A setting is ``[surfaces, elements, 2]``: r and t, with ``|r|² + |t|² = efficiency``."""

    obeys: ClassVar[tuple[str, ...]] = ("bits", "efficiency")

    name: str = "star"
    mode: Literal["splitting", "switching", "coupled"] = "splitting"
    """Any split; each element wholly on one side; or r and t a quarter turn apart."""
    behind: tuple[Natural, ...] | None = None
    """The users that see t, counted from 0; null is the second half."""

    @override
    def check_sizes(self, users: int, elements: int, bits: int | None) -> None:
        if max(self.behind or (0,)) >= users:
            raise InputError(
                f"surface.behind={list(self.behind or ())}, but the users are 0 to {users - 1}"
            )
        if self.mode == "coupled" and bits == 1:
            raise InputError(
                "surface.mode=coupled keeps r and t a quarter turn apart, which bits=1 cannot do"
            )

    @override
    def shape(self, surfaces: int, elements: int) -> tuple[int, ...]:
        return surfaces, elements, 2

    @override
    def sides(self, users: int) -> tuple[int, ...]:
        behind = range(users - users // 2, users) if self.behind is None else self.behind
        return tuple(int(user in behind) for user in range(users))

    @override
    def coefficients(self, setting: Setting, users: int) -> Array:
        behind = np.array(self.sides(users), bool)[:, None]
        return jnp.where(behind, setting[:, None, :, 1], setting[:, None, :, 0])

    @override
    def project(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        r, t = jnp.unstack(raw, axis=-1)
        reflects = jnp.abs(r) >= jnp.abs(t)
        if self.mode == "splitting":
            pair = normalize(raw, -1)
            pair = jnp.where(abs2(pair).sum(-1, keepdims=True) > 0, pair, np.sqrt(0.5))
            pair *= self.hardware.rounding(pair)
        elif self.mode == "switching":
            pair = jnp.stack([reflects, ~reflects], -1) * unit_modulus(raw)
            pair *= self.hardware.rounding(pair)
        else:
            # The constraint says exactly that r + t and r - t both have modulus 1.
            plus, minus = unit_modulus(r + t), unit_modulus(r - t)
            r, t = (plus + minus) / 2, (plus - minus) / 2
            turn = self.hardware.rounding(jnp.where(abs2(r) >= abs2(t), r, t))
            pair = jnp.stack([r * turn, t * turn], -1)
        return pair * jnp.sqrt(self.hardware.efficiency)

    @override
    def violation(self, channels: AnyChannels, design: Design) -> Array:
        pair = design.reflection / jnp.sqrt(self.hardware.efficiency)
        r, t = jnp.unstack(pair, axis=-1)
        limits = [abs2(pair).sum(-1).max() - 1, self.hardware.phase_error(pair)]
        if self.mode != "splitting":
            overlap = r * t.conj()
            limits.append(jnp.abs(overlap.real if self.mode == "coupled" else overlap).max())
        return jnp.stack(limits).max()

    @override
    def arrays(self, settings: Any) -> dict[str, Any]:
        return {"reflection": settings[..., 0], "transmission": settings[..., 1]}

    @override
    def from_arrays(self, arrays: Mapping[str, Any]) -> Any:
        return np.stack([arrays["reflection"], arrays["transmission"]], -1)

    @override
    def aim(self, channels: AnyChannels, beams: Array, wanted: Array) -> Setting:
        behind = np.array(self.sides(wanted.shape[1]))[:, None]
        return jnp.stack([(wanted * (1 - behind)).sum(1), (wanted * behind).sum(1)], -1)

    @override
    def relaxed(self) -> Self:
        return self.replace(mode="splitting") if self.mode == "switching" else self

    @override
    def element_options(self, element: Array, turns: Array) -> Array:
        together = turns[:, None] * element
        if self.mode == "coupled":
            return together
        if self.mode == "switching":
            return jnp.concatenate([together, together[:, ::-1]])
        return jnp.concatenate([jnp.where(part, together, element) for part in np.eye(2) > 0])

    @override
    def chart(self, channels: AnyChannels) -> Chart:
        return _Pairs(functools.partial(self.project, channels))


@dataclasses.dataclass(frozen=True)
class _Pairs(Chart):
    @override
    def slope(self, precoder: Precoder, point: Array, gradient: Setting) -> Array:
        # An element's curvature is about its own gradient's norm.
        even = normalize(gradient, -1)
        return super().slope(precoder, point, even)
