"""The fields of the UAV scenarios, their checks, and the layout and grid that follow from them."""

import math
from typing import Annotated, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.fields import (
    STATIC,
    Config,
    Count,
    Decibels,
    Fraction,
    InputError,
    Natural,
    Positive,
    Seed,
    between,
)
from ris_jax.solvers.flight.grid import Grid

STANDARD_USERS = ((250, 310), (330, 390), (620, 780), (700, 850), (850, 150), (560, 420))
MAX_USERS = 64
DELIVERY_FACTOR = 1000
"""How much larger a delivery's random tasks are."""
LAYOUT_STREAM = 2**16
"""Beyond any slot's number, which decides its random phases."""
MAX_GRID_POINTS, MAX_MAP_SIZE = 1_000_000, 10_000_000
"""The solvers keep about a hundred copies of the grid, and a rate for each point and user."""
MAX_BUDGET_DB = 240
MAX_RUNGS = 256
"""Limit on the number of heights and of slot lengths."""

Size = Annotated[Positive, STATIC]
Metres = Annotated[float, between(-1e6, 1e6)]
Side = Annotated[int, between(1, 10_000)]
LegSlots = tuple[Annotated[int, between(1, 4096)], ...]


class Site(Config):
    """Everything that a flight's physics and rules depend on. Lengths are in metres."""

    delivery: ClassVar[bool] = False
    """Whether only secret bits count toward a task, and the flight ends once all are met."""

    name: str = "uav"
    bits: Count | None = None
    formulation: Literal["structured", "paper"] = "structured"

    users: Annotated[int, between(1, MAX_USERS)] | None = None
    """By default as many as `user_positions`, or six."""
    user_positions: tuple[tuple[float, float], ...] | None = None
    """By default six standard places; uniform over the area for another count or `layout_seed`."""
    layout_seed: Seed | None = None
    """Draws the users and the tasks that are not given. The run's seed leaves them alone."""
    random_layouts: bool = False
    """Draws the users, and the tasks that are not given, anew for each episode and test flight."""
    task_megabits: Positive | tuple[Positive, ...] | None = None
    """One size for all users, or one each. By default uniform in `task_range_megabits`."""
    task_range_megabits: tuple[Size, Size] = (0.512, 1.024)
    eavesdropper_position: tuple[Metres, Metres] = (700.0, 320.0)
    surface_position: tuple[Metres, Metres, Metres] = (50.0, 50.0, 50.0)

    elements: Annotated[int, between(1, 4096)] = 100
    phases: Literal["aligned", "random", "none"] = "aligned"
    """Aimed at the served user, drawn anew in each slot, or no surface at all."""
    power_dbm: Decibels = 10 * math.log10(5)
    bandwidth_mhz: Positive = 2.0
    noise_dbm_per_hz: Decibels = -169.0
    noise_dbm: Decibels | None = None
    """Noise over the whole band, in place of `noise_dbm_per_hz`."""
    gain_at_1m_db: Annotated[float, between(-100, 30)] = -30.0
    los_a: Positive = 9.61
    los_b: Positive = 0.16
    blocked: bool = False
    """No receiver ever has a line of sight to the UAV."""

    cells: tuple[Side, Side] = (100, 100)
    cell_size: Size = 10.0
    height: Size | Literal["free"] = "free"
    """A number fixes the height from the start; a free flight starts at the highest level."""
    height_range: tuple[Size, Size] = (30.0, 100.0)
    height_step: Size = 10.0
    start_cell: tuple[Natural, Natural] = (0, 0)
    end_cell: tuple[Natural, Natural] | None = None
    """Column and row, from 0, in which the flight must end, at any height."""
    slots: Annotated[int, between(1, 30_000)] = 3000
    duration_range: tuple[Size, Size] = (1.0, 3.0)
    """The shortest and the longest slot, in seconds."""
    duration_step: Size = 0.1
    horizontal_speed: Size = 10.0
    vertical_speed: Size = 10.0
    """Limits in m/s."""

    leg_slots: LegSlots = (1, 4, 200)
    """For how many slots a structured action may keep its heading."""
    landmark_headings: bool = True
    """A structured action may head for a user or the surface, and not only by the compass."""
    restart_share: Fraction = 0.9
    """Share of structured training episodes that begin in a random state."""
    restart_every: Count | None = 8
    """Actions after which a structured training episode is cut; null for never."""
    ranked_users: bool = False
    """A structured agent sees and picks users nearest first. Training on random layouts sets it."""

    paper_reward: Literal["running", "slot"] = "running"
    """In the paper's formulation: the objective so far, or the slot's own secrecy rate."""
    paper_restarts: Count | None = None
    """Slots of a training episode that begins in a random cell; null flies whole flights."""

    @property
    def user_count(self) -> int:
        return self.users or len(self.user_positions or STANDARD_USERS)

    def laid_out(self, key: PRNGKeyArray) -> Self:
        """The site of the flight with this key: itself, unless layouts are random."""
        if not self.random_layouts:
            return self
        shares = jax.random.uniform(jax.random.fold_in(key, LAYOUT_STREAM), (self.user_count, 3))
        low, high = np.multiply(self.task_range_megabits, DELIVERY_FACTOR if self.delivery else 1)
        # From a table: a sum could round differently in each step, and make a task seem begun.
        drawn = jnp.asarray(np.linspace(low, high, 4096))[(4096 * shares[:, 2]).astype(int)]
        return self.carrying(
            random_layouts=False,
            users=self.user_count,
            user_positions=shares[:, :2] * np.array(self.grid.area_m),
            task_megabits=drawn if self.task_megabits is None else self.task_megabits,
        )

    @property
    def user_points(self) -> Float[Array, "users 3"]:
        """Where the users stand."""
        return jnp.pad(jnp.array(self._user_positions(), float), ((0, 0), (0, 1)))

    @property
    def eavesdropper_point(self) -> Float[Array, " 3"]:
        return jnp.array([*self.eavesdropper_position, 0])

    @property
    def surface_point(self) -> Float[Array, " 3"]:
        return jnp.array(self.surface_position)

    @property
    def landmarks(self) -> Float[Array, "landmarks 3"]:
        """The users and the surface, near which the rates peak."""
        return jnp.vstack([self.user_points, self.surface_point])

    @property
    def longest_leg(self) -> int:
        """The most slots that one action can take."""
        return 1 if self.formulation == "paper" else max(*self.leg_slots, self.grid.shape[0])

    @property
    def tasks(self) -> Float[Array, " users"]:
        """Each user's task in megabits."""
        sizes = self.usual_tasks() if self.task_megabits is None else self.task_megabits
        return jnp.broadcast_to(jnp.array(sizes, float), self.user_count)

    def usual_tasks(self) -> np.ndarray:
        """The tasks when `task_megabits` is not given."""
        return self._generator(1).uniform(*self.task_range_megabits, self.user_count)

    @property
    def grid(self) -> Grid:
        return Grid(
            self.cells,
            self.cell_size,
            self._levels() if self.height == "free" else (self.height,),
            self.slots,
            _ladder("duration", self.duration_range, self.duration_step),
            (self.horizontal_speed, self.vertical_speed),
            self.start_cell,
            self.end_cell,
        )

    def check(self) -> None:
        self._check_grid()
        self._check_users()
        for name in ("user_positions", "layout_seed"):
            if self.random_layouts and getattr(self, name) is not None:
                raise InputError(f"give scenario.{name} or scenario.random_layouts, not both")
        for name in ("paper_reward", "paper_restarts"):
            if self.formulation != "paper" and getattr(self, name) != Site.defaults()[name]:
                raise InputError(f"scenario.{name} needs scenario.formulation=paper")
        over_band = self.noise_dbm_per_hz + 60 + 10 * math.log10(self.bandwidth_mhz)
        ratio_db = self.power_dbm - (over_band if self.noise_dbm is None else self.noise_dbm)
        if ratio_db > MAX_BUDGET_DB:
            raise InputError(
                f"the power is {ratio_db:.0f} dB above the noise, and single precision holds an "
                f"SNR of {MAX_BUDGET_DB} dB at unit gain; check the units of both"
            )
        if not self.leg_slots or list(self.leg_slots) != sorted(set(self.leg_slots)):
            raise InputError(f"scenario.leg_slots must rise, not {list(self.leg_slots)}")

    def _levels(self) -> tuple[float, ...]:
        return _ladder("height", self.height_range, self.height_step)

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.layout_seed or 0, stream])

    def _user_positions(self) -> tuple[tuple[float, float], ...] | np.ndarray:
        if self.user_positions is not None:
            return self.user_positions
        if self.layout_seed is None and self.user_count == len(STANDARD_USERS):
            return STANDARD_USERS
        return self._generator(0).uniform(0, self.grid.area_m, (self.user_count, 2))

    def _check_grid(self) -> None:
        grid = self.grid
        most = min(MAX_GRID_POINTS, MAX_MAP_SIZE // self.user_count)
        if math.prod(grid.shape) > most:
            raise InputError(
                f"scenario.cells {list(self.cells)} at {grid.shape[0]} heights exceed the limit "
                f"of {most:,} grid points for {self.user_count} users"
            )
        levels = self._levels()
        if self.height != "free" and not np.isclose(self.height, levels).any():
            raise InputError(
                f"scenario.height {self.height:g} m is off the grid, whose heights run from "
                f"{levels[0]:g} to {levels[-1]:g} m in steps of {self.height_step:g} m"
            )
        for way, seconds in zip(("horizontal", "vertical"), grid.move_seconds, strict=True):
            if math.isinf(seconds):
                raise InputError(
                    f"scenario.{way}_speed is too low to reach the next cell within the longest "
                    f"slot of scenario.duration_range, {grid.durations_s[-1]:g} s"
                )
        for field, cell in (("start_cell", self.start_cell), ("end_cell", self.end_cell)):
            if cell and (cell[0] >= self.cells[0] or cell[1] >= self.cells[1]):
                raise InputError(
                    f"scenario.{field} {list(cell)} cannot be reached: it is outside the grid of "
                    f"{self.cells[0]} x {self.cells[1]} cells, which are counted from 0"
                )
        (x, y), (to_x, to_y) = self.start_cell, self.end_cell or self.start_cell
        needed = abs(to_x - x) + abs(to_y - y)
        if self.end_cell and needed > self.slots:
            raise InputError(
                f"scenario.end_cell {list(self.end_cell)} cannot be reached: it is {needed} moves "
                f"from the start and scenario.slots is {self.slots}"
            )

    def _check_users(self) -> None:
        positions, (width, depth) = self._user_positions(), self.grid.area_m
        if not 1 <= len(positions) <= MAX_USERS:
            raise InputError(f"scenario.user_positions must hold from 1 to {MAX_USERS} users")
        lists = {"user_positions": self.user_positions, "task_megabits": self.task_megabits}
        for field, values in lists.items():
            if isinstance(values, tuple) and len(values) != self.user_count:
                raise InputError(
                    f"scenario.{field} has {len(values)} entries, but there are "
                    f"{self.user_count} users (scenario.users)"
                )
        for user, (x, y) in enumerate(positions):
            if not (0 <= x <= width and 0 <= y <= depth):
                raise InputError(
                    f"scenario.user_positions: user {user} at ({x:g}, {y:g}) is outside the area "
                    f"of {width:g} x {depth:g} m"
                )
        if self.task_range_megabits[0] > self.task_range_megabits[1]:
            raise InputError("scenario.task_range_megabits must give its lower end first")


def _ladder(name: str, ends: tuple[float, float], step: float) -> tuple[float, ...]:
    """Evenly spaced values with both ends included."""
    gaps = (ends[1] - ends[0]) / step
    if not 0 <= gaps < MAX_RUNGS or abs(gaps - round(gaps)) > 1e-6:
        raise InputError(
            f"scenario.{name}_range {list(ends)} must rise by a whole number of "
            f"scenario.{name}_step ({step:g}), fewer than {MAX_RUNGS}"
        )
    return tuple(np.linspace(*ends, round(gaps) + 1).round(9).tolist())
