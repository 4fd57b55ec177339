"""Adam on the whole design with steps that shrink to nothing, for any differentiable objective.

It goes downhill at times, and so passes the kinks at which `alternate` would stop.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.physics import abs2, matmul, normalize
from ris_jax.physics.numerics import largest_part
from ris_jax.physics.precoding import Channel, Precoder, mmse_precoder, root
from ris_jax.solvers.ascent import Solved, Stopping, keep_better
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design

MOMENTUM, MEMORY = 0.8, 0.95
FULL_LENGTH = 50
"""A run of fewer rounds refines a good design, and takes shorter steps."""
SMOOTH_LENGTH = 0.5
"""Without kinks the shortfall falls with the square of the rounds, so this over the root of the
tolerance is enough of them."""


class _Knobs(NamedTuple):
    """The precoder is written in MMSE beams, so that its nulls follow the surface at any SNR."""

    raw: Array
    log_regard: Array
    log_amplitudes: Array
    mixing: Array
    remainder: Array
    """The weight of what those beams lacked to make the starting precoder."""
    log_level: Array
    log_gain: Array
    """Of all of `raw` at once, for a surface that is not held to one modulus."""


STEPS = (0.3, 0.1, 0.05, 0.01, 0.02, 0.15, 0.4)


def anneal(problem: Problem, start: Design, stopping: Stopping, fixed: bool = False) -> Solved:
    """The best design on the way. With `fixed` the surface keeps all but its common gain."""
    objective, users = problem.objective, start.precoder.shape[1]
    if objective.smooth:
        enough = jnp.ceil(SMOOTH_LENGTH * jax.lax.rsqrt(1.0 * stopping.tolerance))
        stopping = stopping._replace(rounds=jnp.minimum(stopping.rounds, enough).astype(int))
    power = jnp.maximum(abs2(start.precoder).sum(), 1e-12)
    # A silent user gets a little, or its gradient would vanish.
    shares = abs2(normalize(start.precoder)).sum(0) + 1e-4

    def in_beams(h: Channel, knobs: _Knobs) -> Precoder:
        regard = jnp.exp(knobs.log_regard + 2 * knobs.log_level)
        beams = mmse_precoder(h, jnp.ones(users), regard)
        return matmul(beams, knobs.mixing) * jnp.exp(knobs.log_amplitudes)

    h = problem.link(start.reflection).whitened
    beams = mmse_precoder(h, jnp.ones(users), shares * power)
    turns = normalize(jnp.sum(beams.conj() * start.precoder, 0) + 1e-20, ())
    first = _Knobs(
        start.reflection,
        jnp.log(shares),
        jnp.log(shares) / 2,
        jnp.diag(turns),
        jnp.ones_like(power),
        jnp.log(power) / 2,
        jnp.zeros_like(power),
    )
    lacking = (normalize(start.precoder) - in_beams(h, first)) / root(shares) * (shares > 2e-4)

    def guided(knobs: _Knobs) -> tuple[Array, tuple[Array, Design]]:
        def precode(h: Channel) -> Precoder:
            rest = knobs.remainder * lacking * jnp.exp(knobs.log_amplitudes)
            return normalize(in_beams(h, knobs) + rest) * jnp.exp(knobs.log_level)

        if fixed and not problem.surface.binds_precoder:
            link = problem.link(start.reflection)
            design = Design(problem.allocate(link, precode(link.whitened)), start.reflection)
        else:
            scales = problem.surface.binds_precoder
            design = problem.completed(knobs.raw * jnp.exp(scales * knobs.log_gain), precode)
        report = problem.report(design)
        return objective.guide(report), (objective.merit(report), design)

    def one_round(number: Array, carry: tuple) -> tuple:
        knobs, mean, square, best, before = carry
        gradient, found = jax.grad(guided, has_aux=True)(knobs)
        # Only its direction counts, which suits objectives of any size and penalties of any weight.
        gradient = jax.tree.map(lambda part: normalize(jnp.nan_to_num(part.conj())), gradient)
        mean = jax.tree.map(lambda old, new: old + (1 - MOMENTUM) * (new - old), mean, gradient)
        square = jax.tree.map(
            lambda old, new: old + (1 - MEMORY) * (abs2(new) - old), square, gradient
        )
        left = 1 - number / stopping.rounds
        pace = left**2 * jnp.minimum(stopping.rounds / FULL_LENGTH, 1)
        pace *= jnp.sqrt(1 - MEMORY ** (number + 1)) / (1 - MOMENTUM ** (number + 1))
        setting = found[1].reflection
        scale = largest_part(setting)
        size = scale * jnp.sqrt(abs2(setting / scale).mean())
        steps = _Knobs((not fixed) * STEPS[0] * size, *map(jnp.asarray, STEPS[1:]))
        knobs = jax.tree.map(
            lambda now, step, up, spread: now + pace * step * up * jax.lax.rsqrt(spread + 1e-12),
            knobs if fixed else knobs._replace(raw=setting, log_gain=first.log_gain),
            steps,
            mean,
            square,
        )
        knobs = knobs._replace(log_level=jnp.minimum(knobs.log_level, 0))
        best = keep_better(found, best)
        return knobs, mean, square, best, jnp.where(left >= 0.1, best[0], before)

    zeros, best = jax.tree.map(jnp.zeros_like, first), (problem.merit(start), start)
    carry = first, zeros, jax.tree.map(abs2, zeros), best, best[0]
    *_, (merit, design), before = jax.lax.fori_loop(0, stopping.rounds, one_round, carry)
    settled = merit - before <= stopping.tolerance * jnp.abs(merit)
    return Solved(design, jnp.asarray(stopping.rounds), settled)
