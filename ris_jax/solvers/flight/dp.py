"""The exact best flight on the grid without tasks. It bounds every grid policy.

The objective is the ratio ``Σ τ·secrecy / Σ τ``. Dinkelbach's iteration maximises
``Σ τ·(secrecy - λ)`` by dynamic programming, sets λ to the ratio of that flight, and repeats
until the ratio stops rising, where it is optimal.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ris_jax.solvers.flight.grid import MOVES, Flight, Grid
from ris_jax.solvers.flight.schedule import schedule_walk
from ris_jax.solvers.flight.straight import fly_and_hover
from ris_jax.solvers.flight.walks import Values, at_start, best_end, best_walk, spread

TOLERANCE = 1e-6
"""A relative rise below this is rounding in float32."""


def dp(grid: Grid, secrecy: Float[Array, "users levels columns rows"]) -> Flight:
    """The flight with the highest mean secrecy rate, given each user's rate in each cell.

    >>> grid = Grid((3, 1), 10.0, (30.0,), 3, (1.0, 3.0), (10.0, 10.0))
    >>> flight = jax.jit(dp)(grid, jnp.array([[[[2.0], [0.0], [9.0]]]]))
    >>> flight.position[:, 0].tolist(), flight.duration.tolist()
    ([5.0, 15.0, 25.0, 25.0], [1.0, 3.0, 3.0])
    """
    best_rate = secrecy.max(0)

    def improve(carry: tuple[Flight, Array, Array]) -> tuple[Flight, Array, Array]:
        _, ratio, _ = carry
        return *schedule_walk(grid, secrecy, _walk(grid, best_rate - ratio)), ratio

    def rising(carry: tuple[Flight, Array, Array]) -> Array:
        return carry[1] > carry[2] * (1 + TOLERANCE)

    # Hovering at the best cell is nearly optimal, so two or three rounds suffice from there.
    peak = jnp.array(jnp.unravel_index(best_rate.argmax(), grid.shape), jnp.int32)
    flight, ratio = schedule_walk(grid, secrecy, fly_and_hover(grid, peak))
    return jax.lax.while_loop(rising, improve, (flight, ratio, -jnp.ones_like(ratio)))[0]


def _walk(grid: Grid, excess: Values) -> Array:
    """The walk that maximises ``Σ τ·excess``."""

    def gain(excess: Array, shortest: ArrayLike) -> Array:
        return excess * jnp.where(excess > 0, grid.durations_s[-1], shortest)

    def advance(values: Values, slot: Array) -> Values:
        flat, (across, up) = spread(values, 1, 2), grid.move_seconds
        # Where two kinds of move need the same time, the later and wider one covers both.
        reach = {grid.durations_s[0]: values, across: flat}
        reach |= {up: spread(values, 0), max(across, up): spread(flat, 0)}
        options = (best + gain(excess, seconds) for seconds, best in reach.items())
        return functools.reduce(jnp.maximum, options)

    return best_walk(
        grid,
        at_start(grid, 0, -jnp.inf).astype(excess.dtype),
        advance,
        grid.slots,
        functools.partial(best_end, grid),
        lambda cell: gain(excess[*cell], grid.shortest_slot(MOVES)),
    )
