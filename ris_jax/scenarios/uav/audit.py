"""Everything that is reported about a flight, derived from its positions, users and durations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ris_jax.scenarios.uav.links import slot_rates, task_megabits
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.grid import Flight
from ris_jax.solvers.flight.schedule import time_average

RULE_TOLERANCE, TASK_TOLERANCE = 1e-3, 1e-4
"""Relative allowances for rounding in float32."""


class Audit(NamedTuple):
    secrecy_rate: Float[Array, ""]
    seconds: Float[Array, ""]
    megabits: Float[Array, " users"]
    """What counted toward each task."""
    tasks_met: Bool[Array, " users"]
    violations: dict[str, Array]
    """How often each rule was broken."""


def audit(site: Site, phase_key: PRNGKeyArray, flight: Flight) -> Audit:
    """Replay `flight` slot by slot. It need not keep to the grid's cells."""
    rates = jax.vmap(slot_rates, (None, None, 0, 0, 0))(
        site, phase_key, jnp.arange(len(flight.user)), flight.position[1:], flight.user
    )
    served = flight.user == jnp.arange(site.user_count)[:, None]
    megabits = jnp.sum(served * task_megabits(site, rates, flight.duration), -1)
    return Audit(
        time_average(rates.secrecy, flight.duration),
        flight.duration.sum(),
        megabits,
        megabits >= site.tasks * (1 - TASK_TOLERANCE),
        {rule: jnp.sum(broken) for rule, broken in _broken_rules(site, flight).items()},
    )


def _broken_rules(site: Site, flight: Flight) -> dict[str, Array]:
    grid, (position, _, duration) = site.grid, flight

    def outside(value: Array, low: object, high: object) -> Array:
        low, high = jnp.array(low), jnp.array(high)
        return ~((value >= low * (1 - RULE_TOLERANCE)) & (value <= high * (1 + RULE_TOLERANCE)))

    def away(point: Array, cell: Array) -> Array:
        return jnp.abs(point - grid.position(cell)) > RULE_TOLERANCE * grid.cell_m

    step = jnp.diff(position, axis=0)
    across, up = jnp.linalg.norm(step[:, :2], axis=-1), jnp.abs(step[:, 2])
    corners = (0, 0, grid.heights_m[0]), (*grid.area_m, grid.heights_m[-1])
    after_end = site.delivery & (jnp.cumsum(duration[::-1])[::-1] == 0)
    missed_end = away(position[-1], grid.end_from(grid.start))[:2].any()
    return {
        "speed": outside(across, 0, grid.speeds_mps[0] * duration)
        | outside(up, 0, grid.speeds_mps[1] * duration),
        "bounds": outside(position, *corners).any(-1),
        "duration": outside(duration, *site.duration_range) & ~after_end,
        "start": away(position[0], grid.start).any(),
        "end": missed_end & (grid.end_cell is not None),
    }
