"""Climbing from many starts, of which only the best go all the way."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.cores import on_cpu
from ris_jax.solvers.ascent import keep_better

ABREAST = 12
"""Starts that an accelerator takes at once. Each needs working memory of its own."""


def race[Point](
    climb: Callable[[Point, Array], tuple[Array, Point]],
    starts: Point,
    heats: Sequence[tuple[int | None, float]],
) -> tuple[Array, Point]:
    """The best ``(merit, point)`` that ``climb(point, effort)`` reaches from stacked `starts`.

    In a heat ``(count, effort)`` the best `count` so far climb on, or all for None. At first the
    starts rank in their order. `climb` is compiled once.

    >>> climb = lambda point, effort: (point + effort, point + effort)
    >>> float(race(climb, jnp.array([1.0, 3.0, 2.0]), [(None, 1.0), (1, 10.0)])[0])
    14.0
    """
    total = len(jax.tree.leaves(starts)[0])
    width = 1 if on_cpu() else min(ABREAST, total)

    def heat(field: tuple[Array, Point], plan: tuple[Array, Array]) -> tuple[tuple, None]:
        count, effort = plan

        def one(place: Array, old: tuple[Array, Point]) -> tuple[Array, Point]:
            merit, point = climb(old[1], effort)
            return keep_better((jnp.where(place < count, merit, jnp.nan), point), old)

        def group(number: Array, field: tuple[Array, Point]) -> tuple[Array, Point]:
            places = number if width == 1 else number * width + jnp.arange(width)
            old = jax.tree.map(lambda leaf: leaf[places], field)
            new = (one if width == 1 else jax.vmap(one))(places, old)
            return jax.tree.map(lambda leaf, rows: leaf.at[places].set(rows), field, new)

        field = jax.lax.fori_loop(0, -(-count // width), group, field)
        order = jnp.argsort(-field[0])
        return jax.tree.map(lambda leaf: leaf[order], field), None

    counts = jnp.array([min(count or total, total) for count, _ in heats])
    efforts = jnp.array([effort for _, effort in heats])
    unranked = jnp.full(total, jnp.nan, jax.tree.leaves(starts)[0].real.dtype)
    field, _ = jax.lax.scan(heat, (unranked, starts), (counts, efforts))
    return jax.tree.map(lambda leaf: leaf[0], field)
