"""The secure downlink: layouts, fading, the surface's beams and what one step achieves."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from ris_jax import physics
from ris_jax.physics import Channels
from ris_jax.physics.precoding import nulling_beams
from ris_jax.physics.surface import phase_step_rad
from ris_jax.scenarios.secure.cell import Cell

type Layout = Float[Array, "receivers 3"]
"""Positions in metres: the users, then the eavesdropper."""


class Fading(NamedTuple):
    """One step's channels, whose last receiver is the eavesdropper, and the estimation error."""

    channels: Channels
    error: Complex[Array, "users antennas"]


class Outcome(NamedTuple):
    """One step as the base station knows it."""

    estimate: Complex[Array, "users antennas"]
    rates: Float[Array, " users"]
    outage: Float[Array, ""]
    reward: Float[Array, ""]


def draw_layout(cell: Cell, key: PRNGKeyArray) -> Layout:
    """Receivers uniform over the square, all at one height."""
    ground = cell.area_m * jax.random.uniform(key, (cell.users + 1, 2))
    return jnp.pad(ground, ((0, 0), (0, 1)), constant_values=cell.receiver_height_m)


def line_of_sight(cell: Cell, layout: Layout) -> Channels:
    """Each array's steering vector toward the other end. Antennas lie along x, elements along y."""
    station, surface = jnp.array(cell.bs_position_m), jnp.array(cell.surface_position_m)

    def from_station(target: Array) -> Array:
        return physics.steering(cell.antennas, physics.normalize(target - station)[0])

    def from_surface(target: Array) -> Array:
        return physics.steering(cell.elements, physics.normalize(target - surface)[1])

    bs_ris = jnp.outer(from_surface(station), from_station(surface))
    return Channels(
        jax.vmap(from_station)(layout), bs_ris[None], jax.vmap(from_surface)(layout)[None]
    )


def fade(cell: Cell, key: PRNGKeyArray, sight: Channels) -> Fading:
    """Rician links of unit mean power around `sight`, with fresh scattering."""
    error = jnp.zeros_like(sight.direct[:-1])
    # One flat draw takes half the time of one draw for each link.
    flat, unravel = ravel_pytree(Fading(sight, error))
    noise = unravel(physics.complex_normal(key, flat.shape))
    mix = functools.partial(physics.rician, factor=cell.rician_factor)
    return Fading(jax.tree.map(mix, sight, noise.channels), cell.csi_error**0.5 * noise.error)


def transmit(cell: Cell, fading: Fading, reflection: Complex[Array, " elements"]) -> Outcome:
    """One step through this fading, with the surface set to `reflection`."""
    h = physics.effective_channel(fading.channels, reflection[None])
    return serve(cell, h, fading.error)


def serve(cell: Cell, h: Complex[Array, "receivers antennas"], error: Array) -> Outcome:
    """Zero forcing on the estimate with unit power for each user, judged on the true channel."""
    users, eavesdropper = h[:-1], h[-1]
    estimate = users + error
    precoder = nulling_beams(estimate)
    rates = physics.user_rates(users, precoder, cell.noise)
    secrecy = physics.secrecy_rates(users, eavesdropper, precoder, cell.noise)
    outage = jnp.any(secrecy < cell.secrecy_target).astype(rates.dtype)
    return Outcome(estimate, rates, outage, rates.sum() - cell.outage_penalty * outage)


def beam_reflection(cell: Cell, beam: Array) -> Complex[Array, " elements"]:
    """The DFT beam ``exp(j·2π·beam·n/M)``, at the cell's phase resolution."""
    size = cell.elements
    cycles = np.arange(size) / size
    if cell.bits is not None:
        # Many phases lie midway between two B-bit ones; these all round upward.
        levels = 2 * np.pi / phase_step_rad(cell.bits)
        cycles = np.floor(np.arange(size) * levels / size + 0.5) / levels
    return jnp.asarray(np.exp(2j * np.pi * cycles))[beam * jnp.arange(size) % size]


def beam_angle_deg(cell: Cell, beam: Array) -> Array:
    """Where a beam sends the base station's signal: from broadside, positive toward +y."""
    station, surface = jnp.array(cell.bs_position_m), jnp.array(cell.surface_position_m)
    cosine = 2 * beam / cell.elements - physics.normalize(station - surface)[1]
    return jnp.degrees(jnp.arcsin((cosine + 1) % 2 - 1))
