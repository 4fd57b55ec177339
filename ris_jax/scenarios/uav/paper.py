"""The paper's formulation: the position in, one choice among all joint actions out."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Observation
from ris_jax.scenarios.uav.episode import Flown, Leg, State, take_off
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.grid import CLIMBS, HEADINGS

REFUSAL_FACTOR = 0.01


def _parts(site: Site) -> tuple[int, int, int, int]:
    climbs = len(CLIMBS) if site.grid.shape[0] > 1 else 1
    return len(HEADINGS), climbs, site.user_count, len(site.grid.durations_s)


def action_sizes(site: Site) -> tuple[int, ...]:
    """One head over heading × climb × user × slot length, the last varying fastest."""
    return (math.prod(_parts(site)),)


def feature_names(site: Site) -> tuple[str, ...]:
    return ("x", "y", "height")


def begin(site: Site, key: PRNGKeyArray) -> State:
    """The real start, or with `paper_restarts` any cell from which the end can be reached."""
    start, grid = take_off(site, key), site.grid
    if site.paper_restarts is None:
        return start
    place = jax.random.uniform(jax.random.split(key)[0], (3,))
    cell = (place * np.array(grid.shape)).astype(start.cell.dtype)
    return start._replace(cell=jnp.where(grid.slots_to_end(cell) <= site.slots, cell, start.cell))


def cut_short(site: Site, state: State) -> Array:
    return state.legs >= (site.paper_restarts or site.slots)


def observe(site: Site, state: State) -> Observation:
    """The position, as shares of the area's sides and of the greatest height."""
    extent = np.array([*site.grid.area_m, site.height_range[1]])
    return Observation(site.grid.position(state.cell) / extent)


def decode(site: Site, state: State, action: Array) -> Leg:
    heading, climb, user, duration = jnp.unravel_index(action[0], _parts(site))
    move = jnp.append(jnp.array(CLIMBS)[climb], jnp.array(HEADINGS)[heading])
    target = state.cell + move
    return Leg(target, jnp.array(1), jnp.array(site.grid.durations_s)[duration], user)


def reward(site: Site, before: State, flown: Flown, after: State) -> Array:
    """The objective so far or the slot's own, and a hundredth of it after a refused move."""
    running = after.secret_bits_per_hz / after.seconds
    earned = running if site.paper_reward == "running" else flown.first_secrecy
    return earned * jnp.where(flown.refused, REFUSAL_FACTOR, 1)
