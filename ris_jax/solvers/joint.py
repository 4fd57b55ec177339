"""Optimising the precoder and the surface together, for any surface and objective."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.solvers.alternating import alternate
from ris_jax.solvers.annealing import anneal
from ris_jax.solvers.ascent import Solved, Stopping, keep_better
from ris_jax.solvers.discrete import search_levels
from ris_jax.solvers.focusing import equal_shares, focused
from ris_jax.solvers.matching import can_match, matched
from ris_jax.solvers.precoders import alternates
from ris_jax.solvers.problem import Problem
from ris_jax.solvers.racing import race
from ris_jax.solvers.unoptimised import no_ris, random_best, random_start, random_zf
from ris_jax.surfaces import Design

START_STEPS = 4
ANNEALED_PER_ROUND = 12
"""Annealed steps gain less, so this many stand for a round of `refine`."""
HEATS = (None, 1 / 30), (10, 1 / 10), (3, 8.0)
"""How many of the best starts climb on, and their effort. Up to 1 that is a share of the rounds,
and above 1 it divides the tolerance."""
SUM_RATE_HEATS = (None, 1 / 50), (10, 1 / 15), (2, 8.0)
"""WMMSE shows a start's worth sooner than other steps do."""


def optimise(problem: Problem, start: Design, stopping: Stopping = Stopping()) -> Solved:
    """Climb from `start` without the surface's discrete choices, and then make those choices."""
    solved = _climb(problem.relaxed(), start, stopping)
    if problem.surface.relaxed() is not problem.surface:
        rounds = solved.rounds
        solved = _climb(problem.continuous(), solved.design, stopping)
        solved = solved._replace(rounds=rounds + solved.rounds)
    if problem.hardware.bits is None:
        return solved
    return solved._replace(design=search_levels(problem, solved.design, stopping))


def ao(key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """`optimise` from one random start."""
    problem, written_out = problem.reduced()
    return written_out(optimise(problem, _start(problem, key), stopping).design)


def ao_multistart(
    key: PRNGKeyArray,
    problem: Problem,
    stopping: Stopping = Stopping(),
    starts: int = 32,
    focus_steps: int = 0,
) -> Design:
    """The best of climbs from `starts` random settings, and from the simpler solvers' designs.

    The first is ``ao(key, ...)`` itself, so the result is at least each other solver's.
    """
    problem, written_out = problem.reduced()
    off, others = no_ris(problem, stopping), [random_best(key, problem, stopping)]
    if sum_rate := can_match(problem.surface, problem.objective):
        others += [random_zf(key, problem), matched(problem, stopping)]
    if focus_steps:
        others.append(equal_shares(problem, focus_steps))
    best = problem.merit(others[0]), others[0]
    for design in (*others[1:], off):
        best = keep_better((problem.merit(design), design), best)
    # The direct link's precoder starts from a random setting, as a surface that is off cannot move.
    others.append(Design(off.precoder, problem.project(off.precoder, others[0].reflection)))
    keys = jnp.concatenate([key[None], jax.random.split(key, starts - 1)])
    random = jax.lax.map(functools.partial(_start, problem), keys)
    every = jax.tree.map(
        lambda many, *few: jnp.concatenate([many, jnp.stack(few)]), random, *others
    )

    def climb(start: Design, effort: Array) -> tuple[Array, Design]:
        rounds = jnp.ceil(jnp.minimum(effort, 1) * stopping.rounds).astype(int)
        tolerance = stopping.tolerance / jnp.maximum(effort, 1)
        design = optimise(problem, start, Stopping(rounds, tolerance)).design
        return problem.merit(design), design

    # A relaxed design's merit says little of how well it will round.
    rounds_off = problem.hardware.bits or problem.surface.relaxed() is not problem.surface
    heats = [(None, 1.0)] if rounds_off else [(1, 1.0), *(SUM_RATE_HEATS if sum_rate else HEATS)]
    return written_out(keep_better(race(climb, every, heats), best)[1])


def refine(problem: Problem, design: Design, rounds: int) -> Design:
    """`design` after `rounds` rounds of `ao`'s step, and never worse than before."""
    (smaller, written_out), start = problem.reduced(), design
    if reduction := problem.mounted.reduced(problem.channels):
        start = design._replace(reflection=reduction.taken_in(design.reflection))
    rounds *= 1 if alternates(smaller) else ANNEALED_PER_ROUND
    stopping = Stopping(rounds, tolerance=0.0)
    refined = written_out(optimise(smaller, start, stopping).design)
    return or_better(problem, (problem.merit(refined), refined), [design], stopping)


def or_better(
    problem: Problem, best: tuple[Array, Design], firsts: Sequence[Design], stopping: Stopping
) -> Design:
    """`best` with its merit, unless a design that it came from is better, or the surface off."""
    for design in firsts:
        best = keep_better(best, (problem.merit(design), design))
    if problem.objective.counts_elements:
        off = no_ris(problem, stopping, *(design.precoder for design in firsts[:1]))
        best = keep_better((problem.merit(off), off), best)
    return best[1]


def _start(problem: Problem, key: PRNGKeyArray) -> Design:
    start = random_start(key, problem := problem.relaxed())
    # Annealing is slow to find the coarse shape of a setting whose moduli are free.
    return focused(problem, start, START_STEPS) if problem.surface.binds_precoder else start


def _climb(problem: Problem, start: Design, stopping: Stopping) -> Solved:
    if alternates(problem):
        return alternate(problem, start, stopping)
    return anneal(problem, start._replace(reflection=problem.project(*start)), stopping)
