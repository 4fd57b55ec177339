"""Designs that leave the surface off or at random: what any optimisation must beat."""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ris_jax.physics.precoding import Precoder, zero_forcing
from ris_jax.solvers.ascent import Stopping
from ris_jax.solvers.precoders import first_precoder, precoded
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design, Passive
from ris_jax.surfaces.base import Setting


def no_ris(
    problem: Problem, stopping: Stopping = Stopping(), first: Precoder | None = None
) -> Design:
    """Surfaces off, and the best precoder for the direct link, found from `first` if given."""
    direct = problem.channels.direct
    dtype = jnp.result_type(direct, 1j)
    first = first_precoder(direct.astype(dtype)) if first is None else first
    start = Design(first, jnp.zeros(problem.surface_shape, dtype))
    precoder = precoded(problem._replace(surface=Passive()), start, stopping).precoder
    return Design(precoder, jnp.zeros(problem.surface.shape(*problem.surface_shape), dtype))


def random_start(key: PRNGKeyArray, problem: Problem) -> Design:
    """A random setting, and MMSE beams."""
    return problem.completed(_random(key, problem), first_precoder, drive=1.0)


def random_zf(key: PRNGKeyArray, problem: Problem) -> Design:
    """A random setting, and zero forcing with equal power for each user."""
    problem, written_out = problem.reduced()
    return written_out(problem.completed(_random(key, problem), zero_forcing))


def random_best(key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """A random setting, and the best precoder for it. For the sum rate that is WMMSE."""
    problem, written_out = problem.reduced()
    return written_out(precoded(problem, random_start(key, problem), stopping))


def _random(key: PRNGKeyArray, problem: Problem) -> Setting:
    surface = problem.mounted
    raw = surface.random(key, problem.surface_shape)
    return surface.scaled_up(problem.channels, problem.spread_precoder, raw)
