"""Flying straight to a user, along the cells nearest to the line."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from ris_jax.solvers.flight.grid import Flight, Grid, along_line, slots_between
from ris_jax.solvers.flight.schedule import schedule_walk

type Maps = Float[Array, "users levels columns rows"]


def straight(grid: Grid, secrecy: Maps, users: Float[Array, "users 3"]) -> Flight:
    """Fly to the user with the best secrecy rate overhead, and hover there at the best height."""
    above = _best_cells_above(grid, secrecy, users)
    best_user = secrecy[jnp.arange(len(users)), *above.T].argmax()
    return schedule_walk(grid, secrecy, fly_and_hover(grid, above[best_user]))[0]


def straight_tour(grid: Grid, share_per_second: Maps, users: Float[Array, "users 3"]) -> Flight:
    """Fly toward the nearest user with a task left, serving it until its task is met, and repeat.

    `share_per_second` is the part of a user's task that one second in a cell delivers.
    """
    above, seconds = _best_cells_above(grid, share_per_second, users), max(grid.move_seconds)

    def slot(carry: Any, _: None) -> Any:
        cell, origin, moves, user, left = carry
        turning = (left[user] <= 0) | (moves == 0)
        nearest = jnp.where(left > 0, slots_between(cell, above), jnp.inf).argmin()
        origin, user = jnp.where(turning, cell, origin), jnp.where(turning, nearest, user)
        moves, busy = jnp.where(turning, 1, moves + 1), jnp.any(left > 0)
        cell = along_line(origin, above[user], moves)
        left = left.at[user].add(-seconds * share_per_second[user, *cell])
        return (cell, origin, moves, user, left), (cell, user, busy)

    first = (grid.start, grid.start, 0, 0, jnp.ones(len(users)))
    _, (cells, user, busy) = jax.lax.scan(slot, first, length=grid.slots)
    cells, length = _ending_in_time(grid, jnp.vstack([grid.start, cells]), busy.sum())
    durations = jnp.where(jnp.arange(grid.slots) < length, seconds, 0)
    return Flight(grid.position(cells), user, durations)


def fly_and_hover(grid: Grid, target: Int[Array, " 3"]) -> Int[Array, "stops 3"]:
    """The walk that heads for `target` and stays until it must leave for the end cell."""
    cells = along_line(grid.start, target, jnp.arange(grid.slots + 1))
    return _ending_in_time(grid, cells, grid.slots)[0]


def _ending_in_time(grid: Grid, cells: Array, wanted_slots: ArrayLike) -> tuple[Array, Array]:
    """As many of the wanted slots as leave time for the end cell, the way there, and the length."""
    time = jnp.arange(grid.slots + 1)
    turn = jnp.minimum(jnp.sum(time + grid.slots_to_end(cells) <= grid.slots) - 1, wanted_slots)
    homeward = along_line(cells[turn], grid.end_from(cells[turn]), time - turn)
    return jnp.where(time[:, None] < turn, cells, homeward), turn + grid.slots_to_end(cells[turn])


def _best_cells_above(grid: Grid, maps: Maps, users: Array) -> Int[Array, "users 3"]:
    place = grid.column_and_row(users)
    level = maps[jnp.arange(len(users)), :, *place.T].argmax(-1)
    return jnp.column_stack([level, place]).astype(jnp.int32)
