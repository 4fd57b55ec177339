"""An iteration that keeps only improvements and stops when they fade."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.surfaces import Design


class Stopping(NamedTuple):
    """Stop after `rounds`, or once a round's relative gain is below `tolerance`."""

    rounds: int | Array = 300
    tolerance: float | Array = 1e-4


class Solved(NamedTuple):
    """A design, the rounds that it took, and whether its gains had faded by then."""

    design: Design
    rounds: Array
    converged: Array


def keep_better[Scored: tuple[Any, ...]](new: Scored, old: Scored) -> Scored:
    """The tuple with the higher first entry; `old` on a tie. NaN is the lowest."""
    better = (new[0] > old[0]) | jnp.isnan(old[0])
    return jax.tree.map(lambda first, second: jnp.where(better, first, second), new, old)


def ascend[Point](
    propose: Callable[[Point], tuple[Array, Point]], start: tuple[Array, Point], stopping: Stopping
) -> tuple[Array, Point]:
    """The best ``(value, point)`` reached by repeating ``propose(point) -> (value, point)``."""

    def one_round(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        rounds, best, _ = carry
        tried = propose(best[1])
        gained = tried[0] - best[0] > stopping.tolerance * jnp.abs(best[0])
        return rounds + 1, keep_better(tried, best), gained

    def unfinished(carry: tuple[Any, ...]) -> Array:
        rounds, _, gained = carry
        return gained & (rounds < stopping.rounds)

    return jax.lax.while_loop(unfinished, one_round, (0, start, True))[1]
