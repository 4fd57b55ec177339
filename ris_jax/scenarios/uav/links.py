"""The rates of a slot. Environments, solvers, scores and plots all take them from here."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ris_jax.physics import air_to_ground as air
from ris_jax.physics.rates import capacity
from ris_jax.physics.surface import quantize, random_reflection
from ris_jax.physics.units import db_to_power, power_to_db
from ris_jax.scenarios.uav.site import Site


class Rates(NamedTuple):
    """What the served user receives, and how much of it is secret, in bit/s/Hz."""

    rate: Array
    secrecy: Array


def slot_rates(
    site: Site, phase_key: PRNGKeyArray, slot: ArrayLike, uav: Float[Array, " 3"], user: Array
) -> Rates:
    """The rates in one slot. Random phases depend on `phase_key` and the slot's number alone."""
    if site.phases == "random":
        key = jax.random.fold_in(phase_key, slot)
        reflection = random_reflection(key, (site.elements,), site.bits)
        return rates_at(site, uav, user, surface_gains(site, reflection, uav, user))
    return rates_at(site, uav, user, steady_gains(site, uav, user))


def task_megabits(site: Site, rates: Rates, duration: Array) -> Array:
    """What a slot contributes to the served user's task."""
    return site.bandwidth_mhz * duration * (rates.secrecy if site.delivery else rates.rate)


def free_space_rate(site: Site) -> Array:
    """The rate straight down from the lowest height, with a line of sight and no eavesdropper."""
    gain = db_to_power(site.gain_at_1m_db) / site.grid.heights_m[0] ** 2
    # Rewards divide by this, so it stays above 0 on a link that is too weak for float32.
    return jnp.maximum(capacity(_snr_at_unit_gain(site) * gain), 1e-20)


def _snr_at_unit_gain(site: Site) -> Array:
    over_band = site.noise_dbm_per_hz + 60 + power_to_db(site.bandwidth_mhz)
    noise_dbm = over_band if site.noise_dbm is None else site.noise_dbm
    return db_to_power(jnp.subtract(site.power_dbm, noise_dbm))


def rates_at(site: Site, uav: Array, user: Array, gains: tuple[ArrayLike, ArrayLike]) -> Rates:
    def rate(ground: Array, surface_gain: ArrayLike) -> Array:
        visible = air.los_probability(air.elevation_deg(uav, ground), site.los_a, site.los_b)
        gain = air.air_to_ground_gain(
            uav,
            ground,
            site.surface_point,
            surface_gain,
            0.0 if site.blocked else visible,
            db_to_power(site.gain_at_1m_db),
        )
        return capacity(_snr_at_unit_gain(site) * gain)

    served = rate(site.user_points[user], gains[0])
    return Rates(served, jnp.maximum(served - rate(site.eavesdropper_point, gains[1]), 0))


def _cosines(site: Site, *points: Array) -> list[Array]:
    return [air.surface_cosine(site.surface_point, point) for point in points]


def surface_gains(site: Site, reflection: Array, uav: Array, user: Array) -> tuple[Array, Array]:
    """The surface's gain toward the served user and toward the eavesdropper."""
    source, served, spy = _cosines(site, uav, site.user_points[user], site.eavesdropper_point)
    return air.array_gain(reflection, served - source), air.array_gain(reflection, spy - source)


def steady_gains(site: Site, uav: Array, user: Array) -> tuple[ArrayLike, ArrayLike]:
    if site.phases == "none":
        return 0.0, 0.0
    source, users, spy = _cosines(site, uav, site.user_points, site.eavesdropper_point)
    if site.bits is None:
        # Exact phases cancel the UAV's direction, so these sums are the same in every slot.
        return float(site.elements**2), air.array_gain(jnp.ones(site.elements), spy - users)[user]
    reflection = quantize(air.phase_ramp(site.elements, source - users[user]), site.bits)
    # Rounding makes the gains ripple with position; `sca` follows the trend, not the ripple.
    return jax.lax.stop_gradient(surface_gains(site, reflection, uav, user))
