"""Distributed surfaces at 28 GHz, with the direct link blocked."""

import math
from typing import Any, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax import physics
from ris_jax.fields import Count, Decibels, Natural, NonNegative
from ris_jax.physics import Channels
from ris_jax.physics.numerics import computed_once
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.geometry import grid_columns, link_length_m, points_in_disc, require_count

Point = tuple[float, float]
PathLoss = tuple[Decibels, NonNegative, NonNegative]
"""a, b and σ in ``a + 10·b·log10(distance) + Normal(0, σ²)`` dB."""


class MmWave(Downlink):
    """Saleh-Valenzuela channels: a few paths to each surface, and one from it to each user."""

    name: str = "mmwave"
    antennas: Count = 20
    surfaces: Count = 2
    elements: Count = 60
    bs_position: Point = (0.0, 0.0)
    surface_positions: tuple[Point, ...] | None = None
    """In metres; null spreads the surfaces evenly from (40, 30) to (30, 40)."""
    user_centre: Point = (40.0, 0.0)
    user_radius_m: NonNegative = 10.0
    scattered_paths: Natural = 2
    line_of_sight_loss: PathLoss = (61.4, 2.0, 5.8)
    scattered_loss: PathLoss = (72.0, 2.92, 8.7)
    transmit_gain_dbi: Decibels = 9.82
    receive_gain_dbi: Decibels = 0.0
    azimuth_spread_rad: NonNegative = math.pi / 2
    elevation_spread_rad: NonNegative = math.pi / 4
    """Each path's angles are uniform within plus and minus these."""

    @override
    def check(self) -> None:
        super().check()
        require_count(self, "surface_positions", "surfaces")

    @override
    def record(self, count: int) -> dict[str, Any]:
        return {"links": ["bs_ris", "ris_user"]}

    @override
    def channels(self, key: PRNGKeyArray) -> Channels:
        user_key, first_key, second_key = jax.random.split(key, 3)
        users = points_in_disc(
            user_key, self.users, jnp.array(self.user_centre), self.user_radius_m
        )
        surfaces = self._surface_positions()
        to_surfaces_m = link_length_m(surfaces - jnp.array(self.bs_position))
        to_users_m = link_length_m(surfaces[:, None] - users)

        losses = jnp.array([self.line_of_sight_loss] + [self.scattered_loss] * self.scattered_paths)
        arrivals, departure_rad = self._paths(first_key, to_surfaces_m[:, None], losses)
        departures = jnp.vectorize(
            lambda angle: physics.steering(self.antennas, jnp.sin(angle)), signature="()->(n)"
        )(departure_rad)
        bs_ris = physics.matmul(arrivals.swapaxes(1, 2), departures.conj())
        ris_user, _ = self._paths(second_key, to_users_m, losses[0])
        return Channels(
            jnp.zeros((self.users, self.antennas), bs_ris.dtype),
            bs_ris,
            ris_user * physics.db_to_amplitude(self.receive_gain_dbi),
        )

    def _surface_positions(self) -> Array:
        if self.surface_positions is None:
            return jnp.linspace(jnp.array([40.0, 30.0]), jnp.array([30.0, 40.0]), self.surfaces)
        return jnp.array(self.surface_positions)

    def _paths(self, key: PRNGKeyArray, distance_m: Array, losses: Array) -> tuple[Array, Array]:
        """Each path's faded response across the surface, and an azimuth for its far end."""
        at_1m_db, exponent, shadowing_db = jnp.moveaxis(losses, -1, 0)
        mean_loss_db = physics.path_loss_db(distance_m, at_1m_db, 10 * exponent)
        normal_key, angle_key = jax.random.split(key)
        # Drawn flat, because short trailing axes keep the generator from vectorising.
        flat = (3 * mean_loss_db.size,)
        drawn = jax.random.normal(normal_key, flat), jax.random.uniform(angle_key, flat, minval=-1)
        (shadow, real, imaginary), (azimuth, elevation, far_end) = (
            values.reshape(3, *mean_loss_db.shape) for values in computed_once(drawn)
        )
        gain_db = self.transmit_gain_dbi - mean_loss_db - shadowing_db * shadow
        gain = jax.lax.complex(real, imaginary) * (physics.db_to_amplitude(gain_db) / math.sqrt(2))
        columns = grid_columns(self.elements, self.columns)
        response = jnp.vectorize(
            lambda *angles: physics.planar_steering(columns, self.elements // columns, *angles),
            signature="(),()->(m)",
        )(azimuth * self.azimuth_spread_rad, elevation * self.elevation_spread_rad)
        return computed_once(gain)[..., None] * response, far_end * self.azimuth_spread_rad
