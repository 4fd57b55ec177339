"""From a continuous design to the best nearby B-bit one."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.physics import abs2, matmul, phasor
from ris_jax.physics.surface import phase_step_rad
from ris_jax.solvers.ascent import Stopping, ascend
from ris_jax.solvers.precoders import improve
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design
from ris_jax.surfaces.base import Setting

ROTATIONS = 8
PRECODER_ROUNDS = 8


def search_levels(problem: Problem, design: Design, stopping: Stopping) -> Design:
    """Round the phases, then change one element at a time for as long as the merit rises.

    A common rotation changes the rounding errors, so the search starts from the best of several,
    of which one is plain rounding.
    """
    bits, precoder = problem.hardware.bits, design.precoder
    assert bits is not None
    brief = Stopping(PRECODER_ROUNDS, stopping.tolerance)

    def rounded(turn_rad: Array) -> tuple[Array, Design]:
        setting = problem.project(precoder, design.reflection * phasor(turn_rad))
        return improve(problem, Design(precoder, setting), brief)

    def swept(last: Design) -> tuple[Array, Design]:
        return improve(problem, last._replace(reflection=_sweep(problem, last, turns)), brief)

    rotations = jnp.fft.fftfreq(ROTATIONS, dtype=precoder.real.dtype)
    starts = jax.lax.map(rounded, rotations * phase_step_rad(bits))
    best = jax.tree.map(lambda leaf: leaf[starts[0].argmax()], starts)
    # Every level where there are few; otherwise the two neighbours.
    moves = np.arange(2**bits) if bits <= 2 else np.array([0, 1, -1])
    turns = jnp.asarray(np.exp(1j * phase_step_rad(bits) * moves), design.reflection.dtype)
    if problem.mounted.element_options(design.reflection[0, 0], turns) is not None:
        best = ascend(swept, best, stopping)
    return improve(problem, Design(best[1].precoder, problem.project(*best[1])), stopping)[1]


def _sweep(problem: Problem, design: Design, turns: Array) -> Setting:
    """Give each element in turn its best level, with the beams fixed.

    One element changes ``H @ precoder`` by a single term, so a whole pass costs the same order as
    forming H once.
    """
    surface, objective, (precoder, setting) = problem.mounted, problem.objective, design
    link, powers = problem.link(setting), abs2(precoder).sum(0)
    report, users = problem.report(design, link), len(powers)
    noise = 1.0 if link.noise is None else link.noise[:, None]

    def merit_of(amplitudes: Array) -> Array:
        received = abs2(amplitudes) / noise
        gains = received / jnp.where(powers > 0, powers, 1)
        if (best := objective.exact_powers(gains)) is None:
            return objective.merit(report._replace(received=received))
        spent_w = best.sum() * report.budget_w
        return objective.merit(report._replace(received=gains * best, transmit_w=spent_w))

    def visit(amplitudes: Array, element: tuple[Array, ...]) -> tuple[Array, Array]:
        now, to_users, from_beams = element
        options = surface.element_options(now, turns)
        assert options is not None
        changes = surface.coefficients((options - now)[:, None], users) * (to_users * from_beams)
        best = jax.vmap(merit_of)(amplitudes + changes).argmax()
        return amplitudes + changes[best], options[best]

    elements = (setting, *problem.channels.element_paths(precoder))
    in_a_row = tuple(jax.lax.collapse(part, 0, 2) for part in elements)
    return jax.lax.scan(visit, matmul(link.h, precoder), in_a_row)[1].reshape(setting.shape)
