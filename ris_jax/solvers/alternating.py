"""Steps on the precoder and on the surface in turn, which keep only gains."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.physics.precoding import Precoder
from ris_jax.solvers.ascent import Solved, Stopping, keep_better
from ris_jax.solvers.precoders import best_leap
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design
from ris_jax.surfaces.base import Chart, Setting

GROW, SHRINK, LONGEST_STEP = 1.2, 0.4, 2.0
MOMENTUM = 0.8
GAIN_MEMORY = 0.5
LEAST_LEAP = 1e-3


class _Point(NamedTuple):
    merit: Array
    place: Array
    precoder: Array
    direction: Array


class _Search(NamedTuple):
    point: _Point
    step: Array
    velocity: Array
    recent_gain: Array
    rounds: Array


class _Attempt(NamedTuple):
    place: Array
    precoder: Array
    rounds: Array
    converged: Array
    again: Array


@jax.jit
def alternate(problem: Problem, start: Design, stopping: Stopping) -> Solved:
    """Climb until the gains fade, and climb on from a leap in the powers if that is better."""
    chart = problem.mounted.chart(problem.channels)

    def one_round(search: _Search) -> _Search:
        point = search.point
        velocity = MOMENTUM * search.velocity + search.step * point.direction
        moved = chart.move(point.precoder, point.place, velocity)
        tried = _visit(problem, chart, moved, point.precoder)
        better = tried.merit > point.merit
        size = jnp.maximum(jnp.abs(tried.merit), jnp.abs(point.merit))
        gain = jnp.where(better, jnp.fmin((tried.merit - point.merit) / size, 1), 0)
        return _Search(
            keep_better(tried, point),
            jnp.minimum(search.step * jnp.where(better, GROW, SHRINK), LONGEST_STEP),
            jnp.where(better, velocity, 0),
            GAIN_MEMORY * search.recent_gain + (1 - GAIN_MEMORY) * gain,
            search.rounds + 1,
        )

    def unfinished(search: _Search) -> Array:
        return (search.recent_gain >= stopping.tolerance) & (search.rounds < stopping.rounds)

    def climb(last: _Attempt) -> _Attempt:
        top, _, _, gain, rounds = jax.lax.while_loop(unfinished, one_round, _before(chart, last))
        setting = chart.leave(top.place)
        # A climb that was cut short offers no beams to refill, so more rounds never end lower.
        stalled = Design(top.precoder * (gain < stopping.tolerance), setting)
        merit, leap = best_leap(problem, problem.link(setting), stalled)
        better = merit - top.merit > LEAST_LEAP * jnp.abs(top.merit)
        precoder = jnp.where(better, leap.precoder, top.precoder)
        converged = (gain < stopping.tolerance) & ~better
        return _Attempt(top.place, precoder, rounds, converged, better & (rounds < stopping.rounds))

    no, yes = jnp.array(False), jnp.array(True)
    first = _Attempt(chart.enter(start), start.precoder, jnp.zeros((), int), no, yes)
    last = jax.lax.while_loop(lambda attempt: attempt.again, climb, first)
    return Solved(Design(last.precoder, chart.leave(last.place)), last.rounds, last.converged)


def _before(chart: Chart, attempt: _Attempt) -> _Search:
    """One round ahead of a search with step and gain 1, so that `_visit` is compiled once.

    That round stands still, gains nothing, and replaces the point, whose merit is unknown.
    """
    place, precoder = attempt.place, attempt.precoder
    still = jnp.zeros_like(jax.eval_shape(chart.slope, precoder, place, chart.leave(place)))
    one = jnp.ones((), precoder.real.dtype)
    unvisited = _Point(jnp.nan * one, place, precoder, still)
    return _Search(unvisited, one / SHRINK, still, one / GAIN_MEMORY, attempt.rounds - 1)


def _visit(problem: Problem, chart: Chart, place: Array, precoder: Precoder) -> _Point:
    """Step the precoder at this setting, and find the merit and the way uphill there."""
    objective = problem.objective

    def guided(setting: Setting) -> tuple[Array, tuple[Array, Precoder]]:
        link = problem.link(setting)
        held, before = jax.lax.stop_gradient((link, Design(precoder, setting)))
        stepped = objective.precoder_step(held, precoder, problem.report(before, held))
        stepped = problem.allocate(link, stepped)
        report = problem.report(Design(stepped, setting), link)
        return objective.guide(report), (objective.merit(report), stepped)

    gradient, (merit, stepped) = jax.grad(guided, has_aux=True)(chart.leave(place))
    return _Point(merit, place, stepped, chart.slope(stepped, place, gradient))
