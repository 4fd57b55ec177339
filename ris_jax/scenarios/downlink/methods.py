"""The downlink's baselines by name, and a user's own solver as one more."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ris_jax import solvers
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Method, per_draw_until_converged
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.episodes import Source
from ris_jax.scenarios.downlink.structured import Structured
from ris_jax.solvers import Design, Problem, Stopping
from ris_jax.solvers.focusing import equal_shares

type Solver = Callable[..., Design]
"""``solver(problem)`` or ``solver(key, problem)``, for one draw."""


class Solving(Source, Protocol):
    """What a baseline needs of a scenario."""

    @property
    def stopping(self) -> Stopping: ...
    @property
    def starts(self) -> int: ...
    @property
    def focusing(self) -> int: ...
    def formulated_as[Form](self, kind: type[Form], discrete: bool) -> Form: ...


def _method(
    solve: Callable[[Solving, PRNGKeyArray, Problem], Design], alone: bool = False
) -> Method:
    def design(source: Solving, key: PRNGKeyArray, draw: Draw) -> Design:
        return source.deployed(draw, solve(source, key, source.problem(draw.known)))

    return per_draw_until_converged(design, alone)


_RANDOM_BEST = _method(lambda own, key, problem: solvers.random_best(key, problem, own.stopping))
METHODS = {
    "no_ris": _method(lambda own, key, problem: solvers.no_ris(problem, own.stopping)),
    "random_zf": _method(lambda own, key, problem: solvers.random_zf(key, problem)),
    "random_wmmse": _RANDOM_BEST,
    "random_best": _RANDOM_BEST,
    "strongest_user": _method(lambda own, key, problem: solvers.strongest_user(problem)),
    "matched": _method(lambda own, key, problem: solvers.matched(problem, own.stopping)),
    "equal_shares": _method(lambda own, key, problem: equal_shares(problem, own.focusing)),
    "ao": _method(lambda own, key, problem: solvers.ao(key, problem, own.stopping)),
    "ao_multistart": _method(
        lambda own, key, problem: solvers.ao_multistart(
            key, problem, own.stopping, own.starts, own.focusing
        )
    ),
    "sdr": _method(lambda own, key, problem: solvers.sdr(key, problem, own.stopping), alone=True),
    "exhaustive": _method(
        lambda own, key, problem: own.formulated_as(Structured, True).exhaustive(key, problem)
    ),
}
SUM_RATE_ONLY = ("random_zf", "random_wmmse", "strongest_user", "matched", "sdr")
ONLY_WHEN_NAMED = ("sdr", "exhaustive")


def own_method(solver: Solver) -> Method:
    """A solver in JAX as a method."""
    return _method(lambda own, key, problem: call_solver(solver, key, problem))


def call_solver(solver: Solver, key: PRNGKeyArray, problem: Problem) -> Design:
    """A user's solver on one problem, in either of its forms."""
    needed = [p for p in inspect.signature(solver).parameters.values() if p.default is p.empty]
    answer = solver(problem) if len(needed) == 1 else solver(key, problem)
    return as_design(solver.__name__, answer, problem)


def as_design(name: str, answer: Any, problem: Problem) -> Design:
    """What the method of this name returned, checked and in the working precision."""
    shapes = problem.channels.direct.shape[::-1], problem.surface.shape(*problem.surface_shape)
    found = [np.shape(part) for part in answer] if isinstance(answer, tuple | list) else answer
    if not isinstance(found, list) or list(map(long_axes, found)) != list(map(long_axes, shapes)):
        raise InputError(
            f"methods: {name} must return Design(precoder, reflection) with the shapes "
            f"{list(shapes)}, not {found!r}"
        )
    return Design(
        *(jnp.asarray(x, complex).reshape(s) for x, s in zip(answer, shapes, strict=True))
    )


def long_axes(shape: tuple[int, ...]) -> list[int]:
    """A shape without its axes of length 1, which people and MATLAB leave out."""
    return [length for length in shape if length != 1]
