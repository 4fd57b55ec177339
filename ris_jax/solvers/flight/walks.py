"""Dynamic programming over walks on the grid, shared by `dp` and `planner`."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, Shaped

from ris_jax.solvers.flight.grid import MOVES, Grid

type Values = Shaped[Array, "levels columns rows"]


def _worst(values: Array) -> Array:
    floating = jnp.issubdtype(values.dtype, jnp.floating)
    return jnp.array(-jnp.inf if floating else jnp.iinfo(values.dtype).min, values.dtype)


def spread(values: Values, *axes: int) -> Values:
    """The largest value in each cell or one step from it along any one of `axes`.

    >>> spread(jnp.array([[[0, 0, 0, 7]]]), 1, 2).tolist()
    [[[0, 0, 7, 7]]]
    """
    best = values
    for axis in axes:
        for shift in (1, -1):
            edges = [(shift, -shift, 0) if other == axis else (0, 0, 0) for other in range(3)]
            best = jnp.maximum(best, jax.lax.pad(values, _worst(values), edges))
    # Fused into the next spread, these maxima would be worked out again for each neighbour.
    return jax.lax.optimization_barrier(best)


def at_start(grid: Grid, there: ArrayLike, elsewhere: ArrayLike) -> Values:
    """A map with one value in the start cell and another in all others."""
    return jnp.full(grid.shape, elsewhere).at[tuple(grid.start)].set(there)


def best_end(grid: Grid, values: Values) -> Int[Array, " 3"]:
    """The cell with the largest value among those in which a flight may end."""
    if grid.end_cell is None:
        return jnp.array(jnp.unravel_index(values.argmax(), grid.shape), jnp.int32)
    return jnp.array([values[:, *grid.end_cell].argmax(), *grid.end_cell], jnp.int32)


def best_walk(
    grid: Grid,
    first: Values,
    advance: Callable[[Values, Array], Values],
    slots: ArrayLike,
    last_cell: Callable[[Values], Array],
    move_bonus: Callable[[Array], ArrayLike] = lambda cell: 0,
) -> Int[Array, "stops 3"]:
    """The cells of the best walk of `slots` moves; later rows repeat its last cell.

    ``advance(values, t)`` gives the values after t moves from those after t - 1, and
    ``move_bonus(cell)`` is what each of `MOVES` adds on entering a cell, if they differ.
    Only every √T-th map is kept and the rest are recomputed on the way back, which doubles the
    work and takes 35 MB in place of 1 GB at full size.
    """
    span = math.isqrt(grid.slots - 1) + 1
    spans = -(-jnp.asarray(slots) // span)
    shelf = jnp.zeros((span, *first.shape), first.dtype)

    def slots_of(part: Array) -> tuple[Array, Array]:
        return part * span, jnp.minimum((part + 1) * span, slots)

    def forward(part: Array, carry: Any) -> Any:
        kept, values = carry
        kept = kept.at[part].set(values)
        return kept, jax.lax.fori_loop(*slots_of(part), lambda t, v: advance(v, t + 1), values)

    kept, final = jax.lax.fori_loop(0, spans, forward, (shelf, first))

    def backward(done: Array, carry: Any) -> Any:
        (history, cells), part = carry, spans - 1 - done
        begin, end = slots_of(part)

        def remember(t: Array, carry: Any) -> Any:
            history, values = carry
            return history.at[t - begin].set(values), advance(values, t + 1)

        history, _ = jax.lax.fori_loop(begin, end, remember, (history, kept[part]))

        def step_back(taken: Array, cells: Array) -> Array:
            t = end - 1 - taken
            origins = cells[t + 1] - MOVES
            values = history[t - begin, *origins.T] + move_bonus(cells[t + 1])
            best = jnp.where(grid.contains(origins), values, _worst(values)).argmax()
            return cells.at[t].set(origins[best].astype(cells.dtype))

        return history, jax.lax.fori_loop(0, end - begin, step_back, cells)

    cells = jnp.broadcast_to(last_cell(final), (grid.slots + 1, 3))
    return jax.lax.fori_loop(0, spans, backward, (shelf, cells))[1]
