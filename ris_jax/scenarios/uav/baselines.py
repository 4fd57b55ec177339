"""The flight solvers on a site: each plans on mean rates, and the plan then meets its tasks."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.scenarios.uav.audit import TASK_TOLERANCE
from ris_jax.scenarios.uav.links import slot_rates, task_megabits
from ris_jax.scenarios.uav.maps import mean_secrecy, secrecy_map
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.dp import dp
from ris_jax.solvers.flight.grid import Flight
from ris_jax.solvers.flight.planner import planner
from ris_jax.solvers.flight.sca import sca
from ris_jax.solvers.flight.straight import straight, straight_tour


def plan_dp(site: Site) -> Flight:
    return dp(site.grid, secrecy_map(site))


def plan_sca(site: Site) -> Flight:
    return sca(site.grid, lambda uav: mean_secrecy(site, uav), site.landmarks)[0]


def plan_straight(site: Site) -> Flight:
    return straight(site.grid, secrecy_map(site), site.user_points)


def plan_delivery(site: Site) -> Flight:
    return planner(site.grid, _share_per_second(site))


def plan_tour(site: Site) -> Flight:
    return straight_tour(site.grid, _share_per_second(site), site.user_points)


def ignore_tasks(site: Site, phase_key: PRNGKeyArray, plan: Flight) -> Flight:
    """The plan as it is, so that it stays a bound."""
    return plan


def tasks_first(site: Site, phase_key: PRNGKeyArray, plan: Flight) -> Flight:
    """The plan's path, serving in each slot the best user with a task left while there is one."""

    def slot(left: Array, planned: Any) -> tuple[Array, Array]:
        number, uav, user, duration, secrecy = planned
        user = jnp.where(jnp.any(left > 0), jnp.where(left > 0, secrecy, -1).argmax(), user)
        sent = task_megabits(site, slot_rates(site, phase_key, number, uav, user), duration)
        return left.at[user].add(-sent), user

    path = plan.position[1:]
    slots = (jnp.arange(site.slots), path, plan.user, plan.duration, mean_secrecy(site, path).T)
    return plan._replace(user=jax.lax.scan(slot, site.tasks, slots)[1])


def hover_until_met(site: Site, phase_key: PRNGKeyArray, plan: Flight) -> Flight:
    """A delivery plan that hovers before leaving a user whom random phases have left short."""
    if site.phases != "random":
        return plan
    length = jnp.sum(plan.duration > 0)
    next_user = jnp.where(jnp.arange(1, site.slots + 1) < length, jnp.roll(plan.user, -1), -1)
    end = site.grid.position(site.grid.end_from(site.grid.start))

    def slot(carry: Any, number: Array) -> Any:
        (row, here, left), user = carry, plan.user[carry[0]]
        home = site.grid.end_cell is None or jnp.all(here[:2] == end[:2])
        over = (row >= length) | (jnp.all(left <= 0) & home)
        here = jnp.where(over, here, plan.position[row + 1])
        duration = jnp.where(over, 0, plan.duration[row])
        sent = task_megabits(site, slot_rates(site, phase_key, number, here, user), duration)
        left = left.at[user].add(-sent)
        time_to_spare = number - row + length < site.slots
        hover = (left[user] > 0) & (next_user[row] != user) & time_to_spare
        return (row + ~hover, here, left), (here, user, duration)

    first = (jnp.array(0), plan.position[0], site.tasks * (1 - TASK_TOLERANCE / 2))
    _, (path, user, duration) = jax.lax.scan(slot, first, jnp.arange(site.slots))
    return Flight(jnp.vstack([plan.position[0], path]), user, duration)


def _share_per_second(site: Site) -> Array:
    return secrecy_map(site) * (site.bandwidth_mhz / site.tasks)[:, None, None, None]
