"""From a continuous design to the best nearby B-bit one."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.physics import effective_channel, matmul, phasor, quantize
from ris_jax.physics.rates import capacity, split_powers
from ris_jax.physics.surface import phase_step_rad
from ris_jax.solvers.ascent import Stopping, ascend
from ris_jax.solvers.precoders import improve
from ris_jax.solvers.problem import Design, Problem

ROTATIONS = 8
PRECODER_ROUNDS = 8


def search_levels(problem: Problem, design: Design, stopping: Stopping) -> Design:
    """Round the phases, then change one element at a time for as long as the rate rises.

    A common rotation changes the rounding errors, so the search starts from the best of several,
    of which one is plain rounding.
    """
    hardware = problem.hardware
    assert hardware.bits is not None
    brief = Stopping(PRECODER_ROUNDS, stopping.tolerance)

    def with_precoder(setting: Array, precoder: Array) -> tuple[Array, Design]:
        h = effective_channel(problem.channels, hardware.respond(setting))
        rate, precoder = improve(h, precoder, problem.weights, brief)
        return rate, Design(precoder, setting)

    def rounded(turn_rad: Array) -> tuple[Array, Design]:
        turn = phasor(turn_rad)
        return with_precoder(quantize(design.reflection * turn, hardware.bits), design.precoder)

    turns = jnp.fft.fftfreq(ROTATIONS, dtype=design.precoder.real.dtype)
    starts = jax.lax.map(rounded, turns * phase_step_rad(hardware.bits))
    start = jax.tree.map(lambda leaf: leaf[starts[0].argmax()], starts)
    _, best = ascend(
        lambda last: with_precoder(_sweep(problem, last), last.precoder), start, stopping
    )
    reflection = hardware.realize(best.reflection)
    h = effective_channel(problem.channels, reflection)
    return Design(improve(h, best.precoder, problem.weights, stopping)[1], reflection)


def _sweep(problem: Problem, design: Design) -> Array:
    """Give each element in turn its best level, with the precoder fixed.

    `design.reflection` holds the unit-modulus settings. One element changes ``H @ precoder`` by a
    rank-one term, so a whole pass costs the same order as forming H once.
    """
    channels, weights, hardware = problem
    assert hardware.bits is not None
    # Every level where there are few; otherwise the two neighbours.
    moves = np.arange(2**hardware.bits) if hardware.bits <= 2 else np.array([0, 1, -1])
    turns = jnp.asarray(np.exp(1j * phase_step_rad(hardware.bits) * moves), design.reflection.dtype)
    users = len(channels.direct)

    def rate_of(received: Array) -> Array:
        signal, interference = split_powers(received)
        return jnp.sum(weights * capacity(signal / (interference + 1)))

    def visit(received: Array, element: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        setting, to_users, from_beams = element
        options = setting * turns
        change = hardware.respond(options) - hardware.respond(setting)
        path = jnp.outer(to_users, from_beams)
        best = jax.vmap(rate_of)(received + change[:, None, None] * path).argmax()
        return received + change[best] * path, options[best]

    h = effective_channel(channels, hardware.respond(design.reflection))
    elements = (
        design.reflection.ravel(),
        channels.ris_user.swapaxes(1, 2).reshape(-1, users),
        matmul(channels.bs_ris, design.precoder).reshape(-1, users),
    )
    _, settings = jax.lax.scan(visit, matmul(h, design.precoder), elements)
    return settings.reshape(design.reflection.shape)
