"""Alternating optimisation of the precoder and the phases."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.physics import abs2, effective_channel, random_reflection, sum_rate, unit_modulus
from ris_jax.solvers.ascent import Stopping, keep_better
from ris_jax.solvers.discrete import search_levels
from ris_jax.solvers.precoders import mmse_precoder, wmmse_step
from ris_jax.solvers.problem import Design, Problem

GROW, SHRINK, LONGEST_STEP = 1.2, 0.4, 2.0
MOMENTUM = 0.8
GAIN_MEMORY = 0.5


class _Point(NamedTuple):
    rate: Array
    setting: Array
    precoder: Array
    direction: Array


class _Search(NamedTuple):
    point: _Point
    step: Array
    velocity: Array
    recent_gain: Array
    rounds: Array


def ao(key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """Alternating optimisation from one random start. With B-bit phases it ends in a search."""
    reflection = random_reflection(key, problem.surface_shape)
    h = effective_channel(problem.channels, reflection)
    start = Design(mmse_precoder(h, jnp.full(len(h), 1 / len(h))), reflection)
    return _to_levels(problem, _climb(problem, start, stopping), stopping)


def ao_multistart(
    key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping(), starts: int = 32
) -> Design:
    """The best of `starts` runs of `ao`, of which the first is ``ao(key, ...)`` itself."""

    def attempt(key: PRNGKeyArray) -> tuple[Array, Design]:
        design = ao(key, problem, stopping)
        return problem.rate(design), design

    keys = jnp.concatenate([key[None], jax.random.split(key, starts - 1)])
    rates, designs = jax.lax.map(attempt, keys)
    return jax.tree.map(lambda leaf: leaf[rates.argmax()], designs)


def refine(problem: Problem, design: Design, rounds: int) -> Design:
    """`design` after `rounds` rounds of `ao`'s step, and never worse than before."""
    stopping = Stopping(rounds, tolerance=0.0)
    refined = _to_levels(problem, _climb(problem, design, stopping), stopping)
    return keep_better((problem.rate(refined), refined), (problem.rate(design), design))[1]


def _to_levels(problem: Problem, design: Design, stopping: Stopping) -> Design:
    return design if problem.hardware.bits is None else search_levels(problem, design, stopping)


def _climb(problem: Problem, start: Design, stopping: Stopping) -> Design:
    """Rounds of a phase step and a WMMSE step, on continuous phases, that keep only gains."""

    def one_round(search: _Search) -> _Search:
        point = search.point
        velocity = MOMENTUM * search.velocity + search.step * point.direction
        # Along the tangent and back onto the circle: a turn of atan(velocity), with no sine.
        turned = point.setting * jax.lax.complex(jnp.ones_like(velocity), velocity)
        tried = _visit(problem, turned * jax.lax.rsqrt(abs2(turned)), point.precoder)
        better = tried.rate > point.rate
        gain = jnp.where(better, 1 - point.rate / tried.rate, 0)
        return _Search(
            keep_better(tried, point),
            jnp.minimum(search.step * jnp.where(better, GROW, SHRINK), LONGEST_STEP),
            jnp.where(better, velocity, 0),
            GAIN_MEMORY * search.recent_gain + (1 - GAIN_MEMORY) * gain,
            search.rounds + 1,
        )

    def unfinished(search: _Search) -> Array:
        return (search.recent_gain >= stopping.tolerance) & (search.rounds < stopping.rounds)

    first = _visit(problem, unit_modulus(start.reflection), start.precoder)
    one = jnp.ones_like(first.rate)
    search = _Search(first, one, jnp.zeros_like(first.direction), one, jnp.zeros((), int))
    best = jax.lax.while_loop(unfinished, one_round, search).point
    return Design(best.precoder, problem.hardware.respond(best.setting))


def _visit(problem: Problem, setting: Array, precoder: Array) -> _Point:
    """Take a WMMSE step at these phases, and find the rate and its ascent direction there."""

    def rate_of(reflection: Array) -> tuple[Array, Array]:
        h = effective_channel(problem.channels, reflection)
        updated = wmmse_step(jax.lax.stop_gradient(h), precoder, problem.weights)
        return sum_rate(h, updated, 1.0, problem.weights), updated

    reflection, per_radian = jax.jvp(problem.hardware.respond, (setting,), (1j * setting,))
    (rate, updated), gradient = jax.value_and_grad(rate_of, has_aux=True)(reflection)
    # An element's curvature is about its gradient's modulus, so this is nearly a Newton step.
    direction = jnp.real(unit_modulus(gradient) * per_radian) * (abs2(gradient) > 0)
    return _Point(rate, setting, updated, direction)
