"""An iteration that keeps only improvements and stops when they fade."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array


class Stopping(NamedTuple):
    """Stop after `rounds`, or once a round's relative gain is below `tolerance`."""

    rounds: int = 300
    tolerance: float = 1e-4


def keep_better[Scored: tuple[Any, ...]](new: Scored, old: Scored) -> Scored:
    """The tuple with the higher first entry; `old` on a tie or if `new` is NaN."""
    better = new[0] > old[0]
    return jax.tree.map(lambda first, second: jnp.where(better, first, second), new, old)


def ascend(
    propose: Callable[[Any], tuple[Array, Any]], start: tuple[Array, Any], stopping: Stopping
) -> tuple[Array, Any]:
    """The best ``(value, point)`` reached by repeating ``propose(point) -> (value, point)``."""

    def one_round(carry: Any) -> Any:
        rounds, best, _ = carry
        tried = propose(best[1])
        gained = tried[0] - best[0] > stopping.tolerance * best[0]
        return rounds + 1, keep_better(tried, best), gained

    def unfinished(carry: Any) -> Array:
        rounds, _, gained = carry
        return gained & (rounds < stopping.rounds)

    return jax.lax.while_loop(unfinished, one_round, (0, start, True))[1]
