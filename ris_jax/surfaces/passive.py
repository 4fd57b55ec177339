"""The usual surface: each element turns the phase of what it reflects."""

import dataclasses
import functools
from typing import ClassVar, override

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.physics import Hardware, abs2, unit_modulus
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.precoding import Precoder
from ris_jax.surfaces.base import Chart, Design, Setting, Surface


class Passive(Surface):
    """A diagonal reflection ``[surfaces, elements]``, of at most the hardware's modulus."""

    obeys: ClassVar[tuple[str, ...]] = ("bits", "efficiency", "amplitude")

    name: str = "passive"

    @override
    def project(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        return self.hardware.realize(raw)

    @override
    def violation(self, channels: AnyChannels, design: Design) -> Array:
        reflection = design.reflection
        excess = jnp.abs(reflection) / jnp.abs(self.hardware.respond(unit_modulus(reflection))) - 1
        return jnp.maximum(excess.max(), self.hardware.phase_error(reflection))

    @override
    def element_options(self, element: Array, turns: Array) -> Array:
        return self.hardware.respond(unit_modulus(element) * turns)

    @override
    def chart(self, channels: AnyChannels) -> Chart:
        return _Phases(functools.partial(self.project, channels), self.hardware)


@dataclasses.dataclass(frozen=True)
class _Phases(Chart):
    """A point has modulus 1, and a step is an angle for each element."""

    hardware: Hardware

    @override
    def enter(self, design: Design) -> Array:
        return unit_modulus(design.reflection)

    @override
    def leave(self, point: Array) -> Setting:
        return self.hardware.respond(point)

    @override
    def slope(self, precoder: Precoder, point: Array, gradient: Setting) -> Array:
        _, per_radian = jax.jvp(self.leave, (point,), (1j * point,))
        # An element's curvature is about its gradient's modulus, so this is nearly a Newton step.
        return jnp.real(unit_modulus(gradient) * per_radian) * (abs2(gradient) > 0)

    @override
    def move(self, precoder: Precoder, point: Array, step: Array) -> Array:
        # Along the tangent and back onto the circle: a turn of atan(step), with no sine.
        turned = point * jax.lax.complex(jnp.ones_like(step), step)
        return turned * jax.lax.rsqrt(abs2(turned))
