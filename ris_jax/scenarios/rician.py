"""The setting of most RIS papers: any 3-D geometry, with Rician fading on all three links."""

import functools
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax import physics
from ris_jax.fields import (
    STATIC,
    Count,
    Decibels,
    InputError,
    NoiseDbm,
    NonNegative,
    Positive,
    PowerDbm,
)
from ris_jax.physics import Channels
from ris_jax.physics.arrays import grid_offsets, grid_steering, spherical_response
from ris_jax.physics.motion import LIGHT_M_PER_NS, aged, path_radians
from ris_jax.physics.numerics import computed_once, phasor
from ris_jax.physics.propagation import correlation_root
from ris_jax.scenarios.base import Method
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.geometry import (
    Region,
    Vector,
    grid_columns,
    link_length_m,
    point_in,
    points_in_disc,
    require_count,
    walk,
)
from ris_jax.scenarios.positions import FILTER, TRACKER

PathLoss = tuple[Decibels, NonNegative]
"""a and b in ``a + b·log10(distance)`` dB."""
Spacing = Annotated[Positive, STATIC]

MAX_CORRELATED_ELEMENTS = 4096


class Scene(NamedTuple):
    """What decides the channels of one frame."""

    users: Array
    headings: Array
    origins: Array
    """Where the users were in frame 0."""
    bs_ris: Array
    scattering: tuple[Array, Array]
    """Of the direct link and of the second hop."""


class _Grid(NamedTuple):
    """The shape of an array."""

    columns: int
    rows: int
    spacing_wavelengths: float


class Rician(Downlink):
    """A line of antennas, planar surfaces and users in a disc. Defaults follow Guo et al. 2020."""

    serves_several: ClassVar[bool] = True

    name: str = "rician"
    power_dbm: PowerDbm = 0.0
    noise_dbm: NoiseDbm = -117.447
    """-170 dBm/Hz over 180 kHz."""
    bs_position: Vector = (0.0, 0.0, 0.0)
    bs_axis: Vector = (0.0, 1.0, 0.0)
    antenna_spacing_wavelengths: Spacing = 0.5
    surface_positions: tuple[Vector, ...] = ((200.0, 0.0, 0.0),)
    surfaces: Count | None = None  # pyrefly: ignore[bad-override]
    """Null counts `surface_positions`."""
    column_axes: tuple[Vector, ...] = ((1.0, 0.0, 0.0),)
    row_axes: tuple[Vector, ...] = ((0.0, 0.0, 1.0),)
    """Directions in which the column and the row number grow: one for all surfaces, or one each."""
    element_spacing_wavelengths: Spacing = 0.5
    user_centre: Vector = (200.0, 30.0, 0.0)
    user_radius_m: NonNegative = 10.0
    user_positions: tuple[Vector, ...] | None = None
    """Fixed positions in place of the disc."""
    user_regions: tuple[Region, ...] | None = None
    """Discs or boxes in place of the disc: one for all users, or one each."""
    users: Count | None = None  # pyrefly: ignore[bad-override]
    """Null counts `user_positions` or several `user_regions`, or is 4 without them."""
    direct_link: bool = True
    direct_loss: PathLoss = (32.6, 36.7)
    bs_ris_loss: PathLoss = (35.6, 22.0)
    ris_user_loss: PathLoss = (35.6, 22.0)
    direct_factor: NonNegative = 0.0
    bs_ris_factor: NonNegative = 10.0
    ris_user_factor: NonNegative = 10.0
    """Rician factors, linear; 0 is Rayleigh fading."""
    spatial_correlation: bool = False
    wavefront: Literal["planar", "spherical"] = "planar"
    """Of the line of sight. A spherical one holds in the near field too."""
    carrier_ghz: Positive | None = None
    speed_mps: NonNegative = 0.0
    turn_rad: NonNegative = 0.1
    """The standard deviation of a heading's change in a frame."""
    frame_s: Positive = 0.1

    @override
    def complete(self) -> dict[str, Any]:
        regions = len(self.user_regions or ())
        listed = len(self.user_positions or ()) or regions * (regions > 1)
        return {
            "surfaces": self.surfaces or max(len(self.surface_positions), 1),
            "users": self.users or listed or Downlink.users,
        }

    @override
    def check(self) -> None:
        super().check()
        require_count(self, "surface_positions", "surfaces")
        require_count(self, "user_positions", "users")
        if self.user_regions is not None and len(self.user_regions) != 1:
            require_count(self, "user_regions", "users")
        if self.user_regions and self.user_positions:
            raise InputError("give scenario.user_positions or scenario.user_regions, not both")
        if self.wavefront == "spherical" and self.carrier_ghz is None:
            raise InputError("scenario.wavefront=spherical needs scenario.carrier_ghz")
        if self.frames and self.carrier_ghz is None:
            raise InputError("scenario.frames needs scenario.carrier_ghz")
        if self.speed_mps and not self.frames:
            raise InputError("scenario.speed_mps needs scenario.frames")
        for name in ("column_axes", "row_axes"):
            if len(getattr(self, name)) != 1:
                require_count(self, name, "surfaces")
        for name in ("bs_axis", "column_axes", "row_axes"):
            if not np.linalg.norm(getattr(self, name), axis=-1).all():
                raise InputError(f"scenario.{name} has a direction of length 0")
        across, up = (
            a / np.linalg.norm(a, axis=1)[:, None] for a in (self.column_axes, self.row_axes)
        )
        if np.abs(np.sum(across * up, 1)).max() > 1e-3:
            raise InputError("scenario.column_axes and scenario.row_axes must be perpendicular")
        if self.spatial_correlation and max(self.elements, self.antennas) > MAX_CORRELATED_ELEMENTS:
            raise InputError(
                f"scenario.spatial_correlation is limited to {MAX_CORRELATED_ELEMENTS} elements "
                "or antennas"
            )

    @property
    @override
    def tuning(self) -> str:
        return "rician_structured" if super().tuning == "downlink_structured" else super().tuning

    @override
    def record(self, count: int) -> dict[str, Any]:
        return {"links": list(Channels._fields[not self.direct_link :])}

    @override
    def channels(self, key: PRNGKeyArray) -> Channels:
        return self.channels_of(self.first_state(key))

    @override
    def first_state(self, key: PRNGKeyArray) -> Scene:
        user_key, direct_key, first_key, second_key = jax.random.split(key, 4)
        users, (plane, line) = self.place_users(user_key), self._grids
        sight = self.line_of_sight(users).bs_ris
        scattering = self._scattering(first_key, sight.shape, [plane, line])
        bs_ris = physics.rician(sight, scattering, self.bs_ris_factor) * self.amplitudes(users)[1]
        headings = 2 * jnp.pi * jax.random.uniform(jax.random.fold_in(key, 4), (len(users),))
        return Scene(users, headings, users, bs_ris, self._at_users(direct_key, second_key))

    @override
    def advance(self, key: PRNGKeyArray, state: Scene) -> Scene:
        assert self.carrier_ghz is not None
        turn_key, *link_keys = jax.random.split(key, 3)
        headings = state.headings + self.turn_rad * jax.random.normal(turn_key, (len(state.users),))
        users, headings = walk(state.users, headings, self.step_m, self._regions)
        age = functools.partial(aged, moved_m=self.step_m, carrier_ghz=self.carrier_ghz)
        scattering = jax.tree.map(age, state.scattering, self._at_users(*link_keys))
        return state._replace(users=users, headings=headings, scattering=scattering)

    @override
    def channels_of(self, state: Scene) -> Channels:
        (direct, _, onward), amplitudes = (
            self.line_of_sight(state.users),
            self.amplitudes(state.users),
        )
        if self.frames:
            direct *= self._turn(state, jnp.array(self.bs_position))
            onward *= self._turn(state, jnp.array(self.surface_positions)[:, None])
        direct = physics.rician(direct, state.scattering[0], self.direct_factor) * amplitudes[0]
        onward = physics.rician(onward, state.scattering[1], self.ris_user_factor) * amplitudes[2]
        return Channels(
            direct if self.direct_link else jnp.zeros_like(direct), state.bs_ris, onward
        )

    @override
    def positions_of(self, state: Scene) -> Array:
        return state.users

    @override
    def listeners(self) -> dict[str, Method]:
        return super().listeners() | {"position_filter": TRACKER if self.frames else FILTER}

    @property
    def step_m(self) -> float:
        """How far a user moves in a frame."""
        return self.speed_mps * self.frame_s

    @property
    def users_alike(self) -> bool:
        """Whether all are placed by one rule."""
        return self.user_positions is None and len(self.user_regions or ()) < 2

    @property
    def sight_shares(self) -> tuple[float, float]:
        """Of each hop's power, what the line of sight has."""
        first, second = self.bs_ris_factor, self.ris_user_factor
        return first / (1 + first), second / (1 + second)

    def place_users(self, key: PRNGKeyArray) -> Array:
        """Their positions in one draw, ``[users, 3]``."""
        assert self.users
        if self.user_positions is not None:
            return jnp.array(self.user_positions)
        if self.user_regions is None:
            return points_in_disc(key, self.users, jnp.array(self.user_centre), self.user_radius_m)
        keys, regions = jax.random.split(key, self.users), self.user_regions
        if len(regions) == 1:
            return computed_once(jax.vmap(point_in, (0, None))(keys, regions[0]))
        return computed_once(jnp.stack(list(map(point_in, keys, regions))))

    def amplitudes(self, users: Array) -> tuple[Array, Array, Array]:
        """The root of each link's mean power, shaped to multiply it."""
        base, surfaces = jnp.array(self.bs_position), jnp.array(self.surface_positions)
        return (
            _amplitude(users - base, self.direct_loss)[:, None],
            _amplitude(surfaces - base, self.bs_ris_loss)[:, None, None],
            _amplitude(users - surfaces[:, None], self.ris_user_loss)[..., None],
        )

    def line_of_sight(self, users: Array) -> Channels:
        """Of each link, with entries of modulus 1, for users at these positions."""
        base, surfaces = jnp.array(self.bs_position), jnp.array(self.surface_positions)
        across, up = (
            jnp.broadcast_to(jnp.array(axes), surfaces.shape)
            for axes in (self.column_axes, self.row_axes)
        )
        (plane, line), axis = self._grids, jnp.array(self.bs_axis)
        offsets = users - base, base - surfaces, users - surfaces[:, None]
        if self.wavefront == "planar":
            return Channels(
                _response(line, axis, axis, offsets[0]),
                _response(plane, across, up, offsets[1])[..., None]
                * _response(line, axis, axis, -offsets[1])[:, None],
                _response(plane, across[:, None], up[:, None], offsets[2]),
            )
        assert self.carrier_ghz is not None
        to_users, to_base, onward = (x * (self.carrier_ghz / LIGHT_M_PER_NS) for x in offsets)
        antennas, point = _elements(line, axis, axis), jnp.zeros((1, 3))
        elements = jax.vmap(functools.partial(_elements, plane))(across, up)
        between = jnp.vectorize(spherical_response, signature="(m,3),(n,3),(3)->(m,n)")
        return Channels(
            between(antennas, point, to_users)[..., 0],
            between(elements, antennas, to_base),
            between(elements[:, None], point, onward)[..., 0],
        )

    @property
    def _grids(self) -> tuple[_Grid, _Grid]:
        """Of a surface and of the base station."""
        columns = grid_columns(self.elements, self.columns)
        return (
            _Grid(columns, self.elements // columns, self.element_spacing_wavelengths),
            _Grid(self.antennas, 1, self.antenna_spacing_wavelengths),
        )

    @property
    def _regions(self) -> tuple[Region, ...]:
        """One for all users, or one each. Users with given positions have none."""
        if self.user_positions:
            return ()
        return self.user_regions or ((self.user_centre, self.user_radius_m),)

    def _turn(self, state: Scene, other_end: Array) -> Array:
        """Of the line of sight, since frame 0."""
        assert self.carrier_ghz is not None
        now, then = (
            jnp.linalg.norm(at - other_end, axis=-1) for at in (state.users, state.origins)
        )
        return computed_once(phasor(-path_radians(now - then, self.carrier_ghz)))[..., None]

    def _at_users(self, direct_key: PRNGKeyArray, key: PRNGKeyArray) -> tuple[Array, Array]:
        """Fresh scattering on the two links that end at a user."""
        (plane, line), users = self._grids, self.users or 1
        return (
            self._scattering(direct_key, (users, self.antennas), [line]),
            self._scattering(key, (self.surfaces or 1, users, self.elements), [plane]),
        )

    def _scattering(self, key: PRNGKeyArray, shape: tuple[int, ...], grids: list[_Grid]) -> Array:
        """Its last axes run over the arrays in `grids`."""
        scattering = physics.complex_normal(key, shape)
        if self.spatial_correlation:
            for axis, grid in enumerate(grids, -len(grids)):
                mixed = physics.matmul(scattering.swapaxes(axis, -1), jnp.asarray(_root(*grid)))
                scattering = mixed.swapaxes(axis, -1)
        return scattering


_root = functools.lru_cache(maxsize=2)(correlation_root)


def _elements(grid: _Grid, across: Array, up: Array) -> Array:
    """Their offsets from the grid's centre, in wavelengths."""
    column, row = grid_offsets(grid.columns, grid.rows)[..., None] * grid.spacing_wavelengths
    return column * physics.normalize(across) + row * physics.normalize(up)


def _response(grid: _Grid, across: Array, up: Array, toward: Array) -> Array:
    """A grid's far-field response toward each offset; the row number runs fastest."""
    columns, rows, spacing = grid

    def one(across: Array, up: Array, toward: Array) -> Array:
        first, second = (
            jnp.sum(physics.normalize(axis) * physics.normalize(toward)) for axis in (across, up)
        )
        return grid_steering(columns, rows, first, second, spacing)

    return jnp.vectorize(one, signature="(3),(3),(3)->(m)")(across, up, toward)


def _amplitude(offset_m: Array, loss: tuple[float, float]) -> Array:
    return computed_once(
        physics.db_to_amplitude(-physics.path_loss_db(link_length_m(offset_m), *loss))
    )
