"""The mmWave paper's formulation: raw channels in, the whole precoder and reflection out."""

from collections.abc import Callable
from typing import ClassVar, Literal, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete
from ris_jax.fields import InputError
from ris_jax.physics import beam_codebook, limit_power, normalize, phasor
from ris_jax.physics.numerics import computed_once
from ris_jax.physics.surface import phase_step_rad
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.solvers import Design, Problem
from ris_jax.surfaces import Surface

MAX_DISCRETE_BITS = 8


class Paper(Formulation[Design]):
    """Episodes of ``episode_steps`` steps on one channel. The view is the design last applied."""

    family: ClassVar[Literal["paper"]] = "paper"

    antennas: int
    elements: int
    bits: int | None
    surface: Surface
    episode_steps: int
    power_levels: int
    codebook_size: int
    codebook_phases: int

    @property
    @override
    def steps(self) -> int:
        return self.episode_steps

    @override
    def actions(self) -> Discrete | Continuous:
        paths, users, shape = self.surfaces * self.elements, self.users, self._shape
        if self.surface.shape(*shape) != shape or self.surface.binds_precoder:
            raise InputError(
                "scenario.formulation=paper sets one phase for each element, which does not "
                f"describe surface={self.surface.name}"
            )
        if not self.discrete:
            return Continuous(2 * (self.antennas * users + paths))
        if self.bits is None or self.bits > MAX_DISCRETE_BITS:
            raise InputError(
                "with scenario.formulation=paper a discrete agent picks each element's phase, so "
                f"bits must be from 1 to {MAX_DISCRETE_BITS}, not {self.bits or 'continuous'}"
            )
        per_user = (self.power_levels,) * users + (self.codebook_size,) * users
        return Discrete((2**self.bits,) * paths + per_user)

    @override
    def training_draw(
        self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Draw]
    ) -> tuple[Draw, PRNGKeyArray]:
        draw_key, view_key = jax.random.split(key)
        return draw(draw_key), view_key

    @override
    def view(self, key: PRNGKeyArray, problem: Problem) -> Design:
        raw = problem.surface.random(key, self._shape)
        silence = jnp.zeros((self.antennas, self.users), raw.dtype)
        return Design(silence, problem.project(silence, raw))

    @override
    def observe(self, problem: Problem, view: Design) -> Array:
        """Real and imaginary parts of each link and of the last design, each at unit norm."""
        values = jnp.concatenate([normalize(part).ravel() for part in (*problem.channels, *view)])
        return jnp.concatenate([values.real, values.imag])

    @override
    def decode(self, problem: Problem, view: Design, action: Array) -> Design:
        paths, users = self.surfaces * self.elements, self.users
        if self.discrete:
            assert self.bits is not None
            phases, levels, beams = jnp.split(action, [paths, paths + users])
            wanted = phasor(phases * phase_step_rad(self.bits))
            book = beam_codebook(self.antennas, self.codebook_size, self.codebook_phases)
            precoder = limit_power(book[:, beams] * jnp.sqrt(levels / (self.power_levels - 1)), 1.0)
        else:
            wanted, entries = jnp.split(jax.lax.complex(*action.reshape(2, -1)), [paths])
            entries = limit_power(entries, 1.0) if self.levels else normalize(entries)
            precoder = entries.reshape(self.antennas, users)
        return computed_once(problem.completed(wanted.reshape(self._shape), lambda h: precoder))

    @override
    def remember(self, view: Design, design: Design) -> Design:
        return design

    @property
    def _shape(self) -> tuple[int, int]:
        return self.surfaces, self.elements
