"""The quickest delivery that serves one user to the end before the next, also while flying.

For one user, dynamic programming carries the largest share of the task done at each cell, and
gives the earliest slot at which each cell can be reached with the task met. What follows depends
on the set of users served and not on their order, so orders merge as in Held and Karp's
algorithm: 192 stages cover all 720 orders of six users. With more users a beam keeps the most
promising sets of each size.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ris_jax.solvers.flight.grid import Flight, Grid, along_line
from ris_jax.solvers.flight.walks import Values, at_start, best_end, best_walk, spread

WHOLE = 2**29
"""A whole task. Shares are integers, so the way back meets exactly the sums of the way forward."""
STAGE_BUDGET = 1000


class Sets(NamedTuple):
    """Sets of served users, all of one size."""

    served: Bool[Array, "sets users"]
    ready: Int[Array, "sets levels columns rows"]
    """The earliest slot in each cell with the set served; beyond the last slot for never."""
    last_user: Int[Array, "sets levels columns rows"]


def beam_width(users: int) -> int:
    """Sets kept of each size: all of them up to six users, then as many as the budget allows."""
    return min(math.comb(users, users // 2), max(STAGE_BUDGET // users**2, 2))


def planner(
    grid: Grid, share_per_second: Float[Array, "users levels columns rows"], width: int = 0
) -> Flight:
    """The quickest flight, or if the slots do not suffice one that meets the most tasks.

    `share_per_second` is the part of a user's task that one second in a cell delivers. Every
    slot is the shortest that allows all moves. `width` overrides `beam_width`.

    >>> grid = Grid((3, 1), 10.0, (30.0,), 6, (1.0,), (10.0, 10.0))
    >>> shares = jnp.array([[[[0], [0], [0.5]]], [[[0], [1.0], [0]]]])
    >>> flight = jax.device_get(jax.jit(planner)(grid, shares))
    >>> flight.user[flight.duration > 0].tolist()
    [1, 0, 0]
    """
    users, seconds = len(share_per_second), max(grid.move_seconds)
    shares = (jnp.minimum(share_per_second * seconds, 1) * WHOLE).astype(jnp.int32)
    layers = _search(grid, shares, width or beam_width(users))

    ends = jax.vmap(jax.vmap(lambda ready: best_end(grid, -ready)))(layers.ready)
    finish = jax.vmap(jax.vmap(lambda ready, cell: ready[*cell]))(layers.ready, ends)
    met = jnp.sum(finish[1:].min(1) <= grid.slots)
    best = finish[met].argmin()
    time = jnp.arange(grid.slots + 1)

    def earlier_stage(done: Array, carry: Any) -> Any:
        (served, slot, cells, user), size = carry, met - done

        def row(size: Array, served: Array) -> Array:
            return (layers.served[size] == served).all(-1).argmax()

        last = layers.last_user[size, row(size, served), *cells[slot]].astype(user.dtype)
        served = served.at[last].set(False)
        ready = layers.ready[size - 1, row(size - 1, served)]
        walk = best_walk(
            grid,
            _join(ready, 0),
            lambda values, t: _advance(values, t, ready, shares[last]),
            slot,
            lambda _: cells[slot],
        )
        cells = jnp.where(time[:, None] < slot, walk, cells)
        user = jnp.where(time[1:] <= slot, last, user)
        return served, jnp.argmax(ready[*walk.T] <= time).astype(slot.dtype), cells, user

    # If no task can be met, all that is left to do is to reach the end cell.
    idle = along_line(grid.start, grid.end_from(grid.start), time)
    length = jnp.where(met > 0, finish[met, best], jnp.maximum(grid.slots_to_end(grid.start), 1))
    cells = jnp.where(met > 0, ends[met, best], idle)
    first = (layers.served[met, best], length, cells, jnp.zeros(grid.slots, jnp.int32))
    _, _, cells, user = jax.lax.fori_loop(0, met, earlier_stage, first)
    return Flight(grid.position(cells), user, jnp.where(time[1:] <= length, seconds, 0))


def _join(ready: Values, slot: Any) -> Values:
    """Share 0 where a task can be begun by this slot, and -1 for a cell not yet reached."""
    return jnp.where(ready <= slot, 0, -1).astype(jnp.int32)


def _advance(values: Values, slot: Array, ready: Values, share: Values) -> Values:
    best = spread(spread(values, 1, 2), 0)
    return jnp.where(best >= 0, jnp.minimum(best + share, WHOLE), _join(ready, slot))


def _stage(grid: Grid, ready: Values, share: Values) -> Values:
    """The earliest slot in each cell with one more task met."""
    begin = ready.min()
    possible = share.max().astype(float) * (grid.slots - begin) >= WHOLE

    def unmet(carry: Any) -> Array:
        slot, values, _ = carry
        return possible & (slot < grid.slots) & (values.min() < WHOLE)

    def fly(carry: Any) -> Any:
        slot, values, waited = carry
        return slot + 1, _advance(values, slot + 1, ready, share), waited + (values < WHOLE)

    first = (begin, _join(ready, begin), jnp.zeros_like(ready))
    _, values, waited = jax.lax.while_loop(unmet, fly, first)
    return jnp.where(values < WHOLE, grid.slots + 1, begin + waited)


def _search(grid: Grid, shares: Array, width: int) -> Sets:
    """The kept sets of each size from 0 to all users, best first."""
    users, never = len(shares), grid.slots + 1
    parent, user = jnp.divmod(jnp.arange(width * users, dtype=jnp.int32), users)
    fewest_slots = WHOLE / jnp.maximum(shares.max((1, 2, 3)), WHOLE // never)

    def grow(sets: Sets, _: None) -> tuple[Sets, Sets]:
        def extend(pair: tuple[Array, Array]) -> Values:
            row, last = pair
            ready = jnp.where(sets.served[row, last], never, sets.ready[row].astype(jnp.int32))
            # One minimum over this code finds both the slot and the user who was served last.
            return _stage(grid, ready, shares[last]) * users + last

        served = sets.served[parent] | (user[:, None] == jnp.arange(users))
        first_alike = (served[:, None] == served).all(-1).argmax(-1)
        codes = jax.ops.segment_min(jax.lax.map(extend, (parent, user)), first_alike, len(served))
        earliest = codes.min((1, 2, 3)) // users
        promise = jnp.where(earliest < never, earliest + (~served * fewest_slots).sum(-1), jnp.inf)
        kept = jnp.argsort(promise)[:width]
        ready, last_user = jnp.divmod(jnp.minimum(codes[kept], never * users), users)
        grown = Sets(served[kept], ready.astype(jnp.int16), last_user.astype(jnp.int8))
        return grown, grown

    ready = jnp.full((width, *grid.shape), never).at[0].set(at_start(grid, 0, never))
    empty = Sets(jnp.zeros((width, users), bool), ready.astype("int16"), ready.astype("int8") * 0)
    _, layers = jax.lax.scan(grow, empty, length=users)
    return jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), empty, layers)
