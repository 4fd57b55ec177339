"""Designs that leave the surface off or at random: what any optimisation must beat."""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ris_jax.physics import effective_channel, random_reflection
from ris_jax.solvers.ascent import Stopping
from ris_jax.solvers.precoders import wmmse, zero_forcing
from ris_jax.solvers.problem import Design, Problem


def no_ris(problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """Surfaces off, and a WMMSE precoder for the direct link."""
    direct = problem.channels.direct
    off = jnp.zeros(problem.surface_shape, direct.dtype)
    return Design(wmmse(direct, problem.weights, stopping), off)


def random_zf(key: PRNGKeyArray, problem: Problem) -> Design:
    """Random phases, and zero forcing with equal power for each user."""
    reflection = problem.hardware.realize(random_reflection(key, problem.surface_shape))
    return Design(zero_forcing(effective_channel(problem.channels, reflection)), reflection)


def random_wmmse(key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """Random phases, and a WMMSE precoder."""
    reflection = problem.hardware.realize(random_reflection(key, problem.surface_shape))
    h = effective_channel(problem.channels, reflection)
    return Design(wmmse(h, problem.weights, stopping), reflection)
