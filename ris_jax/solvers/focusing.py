"""A design from a few numbers: each user's share of the surfaces and of the power.

Profiles that point at one user each ignore the interference between them. So the surface then
takes a few steps along the gradient of the users' rates under MMSE beams, weighted by those shares.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ris_jax.physics import abs2, matmul, normalize
from ris_jax.physics.precoding import Channel, Precoder, mmse_precoder, mmse_receivers, root
from ris_jax.solvers.ascent import keep_better
from ris_jax.solvers.matching import Matches, match, mix
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design, Link
from ris_jax.surfaces.base import Setting

FOCUS_STEPS, MORE_FOCUS_STEPS = 2, 4
"""The second is for where a power is free too."""
KEEPS, BOUND_KEEPS = (0.25, 0.6, 1.0), (1.0, 1.5, 2.0, 2.5)
"""The weight of the last setting beside the gradient at each step; the last one holds from there.
Free moduli overshoot sooner. Stored policies depend on these."""


class Shares(NamedTuple):
    """What a policy decides."""

    pointing: Float[Array, "surfaces users"]
    powers: Float[Array, " users"]
    """Of the budget; they may add up to less."""
    regard: Float[Array, " users"]
    """How hard the other beams avoid each user."""
    drive: ArrayLike = 1.0
    """Of its own power limit, for a surface that has one."""

    def at_levels(self, levels: Array) -> Self:
        """With the powers times the first of up to two `levels`, and the second as the drive."""
        power, drive, *_ = *levels, 1.0, 1.0
        return self._replace(powers=power * self.powers, regard=power * self.regard, drive=drive)


def shared_design(
    problem: Problem, matches: Matches, shares: Shares, steps: int, weights: Array | None = None
) -> Design:
    """The mixed profiles after `steps` of `focus`, with MMSE beams.

    Users count by their `weights`, or else by their shares of the surfaces. Where elements
    cost power, the surface is switched off if that is better.
    """
    raw = mix(problem, matches, shares.pointing)
    if steps:
        weights = shares.pointing.mean(0) if weights is None else weights
        raw = focus(problem, raw, weights, shares.regard, steps)

    def precode(h: Channel) -> Precoder:
        precoder = mmse_precoder(h, shares.powers, shares.regard)
        if problem.objective.exact_powers(abs2(matmul(h, precoder))) is None:
            return precoder
        report = problem.report(Design(precoder, raw), Link(h))
        return problem.objective.precoder_step(Link(h), precoder, report)

    design = problem.completed(raw, precode, shares.drive)
    if not problem.objective.counts_elements:
        return design
    off = Design(precode(problem.channels.direct), jnp.zeros_like(design.reflection))
    return keep_better((problem.merit(off), off), (problem.merit(design), design))[1]


def equal_shares(problem: Problem, steps: int) -> Design:
    """What a policy that has learned nothing does: the same for every user, at full power."""
    problem, written_out = problem.reduced()
    return written_out(shared_design(problem, match(problem), _equal(problem), steps))


def leaning_starts(problem: Problem, count: int) -> Design:
    """Up to `count` stacked designs: equal shares, and nearly all to each of the best users."""
    matches, equal = match(problem), _equal(problem)
    ranked = jnp.argsort(-problem.priorities * matches.gains.sum(0))[: count - 1]
    alone = 0.98 * jax.nn.one_hot(ranked, len(equal.powers)) + 0.02 * equal.powers

    def one(powers: Array) -> Design:
        shares = Shares(jnp.broadcast_to(powers, equal.pointing.shape), powers, equal.regard)
        return shared_design(problem, matches, shares, FOCUS_STEPS)

    return jax.vmap(one)(jnp.vstack([equal.powers, alone]))


def focused(problem: Problem, start: Design, steps: int) -> Design:
    """`start` after `steps` of `focus` with equal shares."""
    _, powers, regard, drive = _equal(problem)
    raw = focus(problem, start.reflection, powers, regard, steps)
    return problem.completed(raw, lambda h: mmse_precoder(h, powers, regard), drive)


def _equal(problem: Problem) -> Shares:
    served = problem.priorities / problem.priorities.sum()
    pointing = jnp.tile(served, (problem.surface_shape[0], 1))
    return Shares(pointing, served, jnp.full_like(served, 1 / len(served)))


def focus(
    problem: Problem,
    raw: Setting,
    weights: Float[Array, " users"],
    powers: Float[Array, " users"],
    steps: int,
) -> Setting:
    """Raw numbers that raise ``-Σ_k weights_k · log E_kk``, the rates of the dual uplink."""
    problem, amplitudes = problem.relaxed(), root(powers)
    each_surface, binds = tuple(range(1, raw.ndim)), problem.surface.binds_precoder

    def channel(setting: Setting) -> Array:
        h, noise = problem.link(setting)
        return Link(h, jax.lax.stop_gradient(noise)).whitened

    def step(raw: Setting, keep: Array) -> tuple[Setting, None]:
        setting = raw if binds else problem.project(problem.spread_precoder, raw)
        h, pull_back = jax.vjp(channel, setting)
        beams, errors = mmse_receivers(amplitudes[:, None] * h)
        urgency = weights / jnp.diagonal(errors).real
        # Where the SINRs are set, a user matters as much as the uplink power that it needs.
        needed = problem.objective.exact_powers(abs2(matmul(h, normalize(beams, 0))).T)
        urgency *= 1 if needed is None else needed
        (gradient,) = pull_back(
            normalize(amplitudes[:, None] * matmul(errors.T * urgency, beams.T))
        )
        raw = normalize(gradient, each_surface).conj() + keep * normalize(setting, each_surface)
        precoder = normalize(normalize(beams, 0) * amplitudes)
        return problem.mounted.scaled_up(problem.channels, precoder, raw), None

    keeps = jnp.array(BOUND_KEEPS if binds else KEEPS, raw.real.dtype)
    keeps = keeps.take(jnp.arange(steps), mode="clip")
    return jax.lax.scan(step, raw, keeps)[0]
