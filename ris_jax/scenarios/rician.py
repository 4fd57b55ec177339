"""The setting of most RIS papers: any 3-D geometry, with Rician fading on all three links."""

import functools
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax import physics
from ris_jax.fields import STATIC, Count, Decibels, InputError, NonNegative, Positive
from ris_jax.physics import Channels
from ris_jax.physics.arrays import grid_steering
from ris_jax.physics.numerics import computed_once
from ris_jax.physics.propagation import correlation_root
from ris_jax.scenarios.downlink import Downlink, NoiseDbm, PowerDbm
from ris_jax.scenarios.geometry import grid_columns, link_length_m, points_in_disc, require_count

Vector = tuple[float, float, float]
PathLoss = tuple[Decibels, NonNegative]
"""a and b in ``a + b·log10(distance)`` dB."""
Spacing = Annotated[Positive, STATIC]

MAX_CORRELATED_ELEMENTS = 4096


class Rician(Downlink):
    """A line of antennas, planar surfaces and users in a disc. Defaults follow Guo et al. 2020."""

    name: str = "rician"
    power_dbm: PowerDbm = 0.0
    noise_dbm: NoiseDbm = -117.447
    """-170 dBm/Hz over 180 kHz."""
    bs_position: Vector = (0.0, 0.0, 0.0)
    bs_axis: Vector = (0.0, 1.0, 0.0)
    antenna_spacing_wavelengths: Spacing = 0.5
    surface_positions: tuple[Vector, ...] = ((200.0, 0.0, 0.0),)
    surfaces: Count | None = None  # type: ignore[assignment]
    """Null counts `surface_positions`."""
    columns: Count | None = None
    """Columns of each surface; null takes the largest divisor of `elements` up to 10."""
    column_axes: tuple[Vector, ...] = ((1.0, 0.0, 0.0),)
    row_axes: tuple[Vector, ...] = ((0.0, 0.0, 1.0),)
    """Directions in which the column and the row number grow: one for all surfaces, or one each."""
    element_spacing_wavelengths: Spacing = 0.5
    user_centre: Vector = (200.0, 30.0, 0.0)
    user_radius_m: NonNegative = 10.0
    user_positions: tuple[Vector, ...] | None = None
    """Fixed positions in place of the disc."""
    users: Count | None = None  # type: ignore[assignment]
    """Null counts `user_positions`, or is 4 without them."""
    direct_link: bool = True
    direct_loss: PathLoss = (32.6, 36.7)
    bs_ris_loss: PathLoss = (35.6, 22.0)
    ris_user_loss: PathLoss = (35.6, 22.0)
    direct_factor: NonNegative = 0.0
    bs_ris_factor: NonNegative = 10.0
    ris_user_factor: NonNegative = 10.0
    """Rician factors, linear; 0 is Rayleigh fading."""
    spatial_correlation: bool = False

    def complete(self) -> dict[str, Any]:
        return {
            "surfaces": self.surfaces or max(len(self.surface_positions), 1),
            "users": self.users or len(self.user_positions or ()) or Downlink.users,
        }

    def check(self) -> None:
        super().check()
        grid_columns(self.elements, self.columns)
        require_count(self, "surface_positions", "surfaces")
        require_count(self, "user_positions", "users")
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
    def tuning(self) -> str:
        return "rician_structured" if self.formulation == "structured" else super().tuning

    def channels(self, key: PRNGKeyArray) -> Channels:
        user_key, direct_key, first_key, second_key = jax.random.split(key, 4)
        assert self.users
        users = points_in_disc(
            user_key, self.users, jnp.array(self.user_centre), self.user_radius_m
        )
        users = users if self.user_positions is None else jnp.array(self.user_positions)
        base, surfaces = jnp.array(self.bs_position), jnp.array(self.surface_positions)
        across, up = (
            jnp.broadcast_to(jnp.array(axes), surfaces.shape)
            for axes in (self.column_axes, self.row_axes)
        )
        columns = grid_columns(self.elements, self.columns)
        plane = (columns, self.elements // columns, self.element_spacing_wavelengths)
        line = (self.antennas, 1, self.antenna_spacing_wavelengths)
        axis = jnp.array(self.bs_axis)

        to_users, to_surfaces = users - base, surfaces - base
        onward = users - surfaces[:, None]
        direct = (
            self._fade(
                direct_key, _response(line, axis, axis, to_users), self.direct_factor, [line]
            )
            * _amplitude(to_users, self.direct_loss)[:, None]
        )
        first_sight = (
            _response(plane, across, up, -to_surfaces)[..., None]
            * _response(line, axis, axis, to_surfaces)[:, None]
        )
        bs_ris = self._fade(first_key, first_sight, self.bs_ris_factor, [plane, line])
        second_sight = _response(plane, across[:, None], up[:, None], onward)
        ris_user = self._fade(second_key, second_sight, self.ris_user_factor, [plane])
        return Channels(
            direct if self.direct_link else jnp.zeros_like(direct),
            bs_ris * _amplitude(to_surfaces, self.bs_ris_loss)[:, None, None],
            ris_user * _amplitude(onward, self.ris_user_loss)[..., None],
        )

    def _fade(self, key: PRNGKeyArray, sight: Array, factor: float, grids: list[Any]) -> Array:
        """Rician fading around `sight`, whose last axes run over the arrays in `grids`."""
        scattering = physics.complex_normal(key, sight.shape)
        if self.spatial_correlation:
            for axis, grid in enumerate(grids, -len(grids)):
                mixed = physics.matmul(scattering.swapaxes(axis, -1), jnp.asarray(_root(*grid)))
                scattering = mixed.swapaxes(axis, -1)
        return physics.rician(sight, scattering, factor)


_root = functools.lru_cache(maxsize=2)(correlation_root)


def _response(grid: tuple[int, int, float], across: Array, up: Array, toward: Array) -> Array:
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
