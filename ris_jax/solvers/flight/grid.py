"""Where and how fast a UAV may fly, and the record of a flight.

A *cell* is int32 ``(level, column, row)`` and a *position* is ``(x, y, height)`` in metres.
"""

import dataclasses
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

HEADINGS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)], np.int32)
"""Stay, east, west, north, south."""
CLIMBS = np.array([0, 1, -1], np.int32)
"""Stay, up, down."""
MOVES = np.array([(climb, *heading) for heading, climb in itertools.product(HEADINGS, CLIMBS)])


class Flight(NamedTuple):
    """Slot t moves to ``position[t + 1]`` and serves ``user[t]`` there.

    Slots after the flight's end last 0 s and stay in place.
    """

    position: Float[Array, "stops 3"]
    user: Int[Array, " slots"]
    duration: Float[Array, " slots"]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Grid:
    """The airspace and its rules. A flight starts at the top level.

    >>> grid = Grid((3, 3), 10.0, (30.0, 40.0), 5, (1.0, 2.0), (5.0, 10.0))
    >>> grid.position(grid.start).tolist(), grid.shortest_slot(MOVES[:4]).tolist()
    ([5.0, 5.0, 40.0], [1.0, 1.0, 1.0, 2.0])
    """

    cells: tuple[int, int]
    cell_m: float
    heights_m: tuple[float, ...]
    """Evenly spaced and rising."""
    slots: int
    durations_s: tuple[float, ...]
    """The lengths that a slot may have, rising."""
    speeds_mps: tuple[float, float]
    """The horizontal and the vertical limit."""
    start_cell: tuple[int, int] = (0, 0)
    end_cell: tuple[int, int] | None = None
    """Column and row of the last slot, at any height."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return (len(self.heights_m), *self.cells)

    @property
    def start(self) -> Array:
        return jnp.array([len(self.heights_m) - 1, *self.start_cell], jnp.int32)

    @property
    def area_m(self) -> np.ndarray:
        return np.multiply(self.cells, self.cell_m)

    @property
    def level_m(self) -> float:
        """The rise from one level to the next; 0 where there is only one."""
        return float(np.ptp(self.heights_m[:2]))

    @property
    def move_seconds(self) -> tuple[float, float]:
        """The shortest slot for a horizontal and for a vertical move; inf if none is so long."""
        needed = np.divide((self.cell_m, self.level_m), self.speeds_mps)
        across, up = np.array([*self.durations_s, np.inf])[
            np.searchsorted(self.durations_s, needed * (1 - 1e-9))
        ]
        return float(across), float(up)

    def shortest_slot(self, move: Int[ArrayLike, "*batch 3"]) -> Array:
        """The shortest slot in which `move` keeps to both speed limits."""
        moving, (across, up) = jnp.asarray(move) != 0, self.move_seconds
        return jnp.maximum(
            jnp.where(moving[..., 1] | moving[..., 2], across, self.durations_s[0]),
            jnp.where(moving[..., 0], up, 0),
        )

    def position(self, cell: Int[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        """The centre of `cell`."""
        height = self.heights_m[0] + self.level_m * cell[..., :1]
        return jnp.concatenate([(cell[..., 1:] + 0.5) * self.cell_m, height], -1)

    def every_position(self) -> Float[Array, "levels columns rows 3"]:
        """The centres of all cells."""
        return self.position(jnp.moveaxis(jnp.indices(self.shape), 0, -1))

    def column_and_row(self, point: Float[Array, "*batch _"]) -> Int[Array, "*batch 2"]:
        """Of the cells nearest to `point`, seen from above."""
        index = jnp.floor(point[..., :2] / self.cell_m).astype(jnp.int32)
        return jnp.clip(index, 0, jnp.array(self.cells, jnp.int32) - 1)

    def contains(self, cell: Int[Array, "*batch 3"]) -> Array:
        return jnp.all((cell >= 0) & (cell < np.array(self.shape)), -1)

    def end_from(self, cell: Int[Array, "*batch 3"]) -> Int[Array, "*batch 3"]:
        """The nearest cell in which a flight may end."""
        if self.end_cell is None:
            return cell
        return cell.at[..., 1:].set(jnp.array(self.end_cell, cell.dtype))

    def slots_to_end(self, cell: Int[Array, "*batch 3"]) -> Array:
        return slots_between(cell, self.end_from(cell))


def slots_between(origin: Array, target: Array) -> Array:
    """The fewest moves from one cell to another."""
    gap = jnp.abs(target - origin)
    return jnp.maximum(gap[..., 0], gap[..., 1] + gap[..., 2])


def along_line(origin: Array, target: Array, moves: ArrayLike) -> Array:
    """The cell after some `moves` on the quickest staircase along a straight line, then `target`.

    >>> along_line(jnp.array([0, 0, 0]), jnp.array([1, 2, 1]), jnp.arange(5)).tolist()
    [[0, 0, 0], [0, 1, 0], [1, 1, 1], [1, 2, 1], [1, 2, 1]]
    """
    gap, total = jnp.abs(target - origin), jnp.maximum(slots_between(origin, target), 1)
    level_gap, across_gap = gap[..., 0], gap[..., 1] + gap[..., 2]

    def share(part: Array, done: Array, whole: Array) -> Array:
        return (part * done + whole // 2) // jnp.maximum(whole, 1)

    done = jnp.clip(moves, 0, total)
    across = share(across_gap, done, total)
    columns = share(gap[..., 1], across, across_gap)
    steps = jnp.stack([share(level_gap, done, total), columns, across - columns], -1)
    return (origin + jnp.sign(target - origin) * steps).astype(origin.dtype)
