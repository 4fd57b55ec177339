"""The default formulation: the same flights, in coordinates that can be learned.

An action has a head each for the course, the height to reach, the user and the length of a
hovering slot. A course is a heading, by the compass or toward a landmark, kept for some slots.
Any user is then one action away, so the discount does not hide a better one across the area.
A slot that moves is as short as the speed limits allow.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Observation
from ris_jax.physics.air_to_ground import squared_distance
from ris_jax.scenarios.uav.episode import Flown, Leg, State, take_off
from ris_jax.scenarios.uav.links import free_space_rate
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.grid import HEADINGS, along_line, slots_between

NEAR_CELLS = 3.0
"""Spread of the restarts around a landmark, where rates change fastest."""
TYPICAL_CELLS = 20.0
"""The distance whose logarithm is shown as 0."""
BEARING = ("east", "north", "log_distance")
TASK = ("task_left", "task_open")
SURROUNDINGS = ("log_distance_to_eavesdropper", "remoteness")


def action_sizes(site: Site) -> tuple[int, ...]:
    """Courses (heading × `leg_slots`, the last varying fastest), heights, users, slot lengths."""
    headings = len(HEADINGS) + site.landmark_headings * (site.user_count + 1)
    courses = headings * len(site.leg_slots)
    return courses, site.grid.shape[0], site.user_count, len(_hover_lengths(site))


def feature_names(site: Site) -> tuple[str, ...]:
    users = [f"user_{user}" for user in range(site.user_count)]
    names = ["x", "y", "height"]
    names += [
        f"{place}_{part}" for place in (*users, "surface", "eavesdropper") for part in BEARING
    ]
    names += [f"{user}_{part}" for part in TASK for user in users]
    if site.delivery:
        names += [f"{user}_task_begun" for user in users]
        names += [f"begun_{part}" for part in BEARING + TASK]
    if site.ranked_users:
        names += [f"{user}_{part}" for part in SURROUNDINGS for user in users]
    return tuple(names)


def begin(site: Site, key: PRNGKeyArray) -> State:
    """The real start, or a restart: anywhere or near a landmark, with any tasks left."""
    grid, (phase_key, uniform_key, near_key) = site.grid, jax.random.split(key, 3)
    draws = jax.random.uniform(uniform_key, (8 + site.user_count,))
    (restart, near, which, open_share, share_done), place, rank = jnp.split(draws, [5, 8])

    anywhere = (place * np.array(grid.shape)).astype(jnp.int32)
    landmark = site.landmarks[(which * len(site.landmarks)).astype(int), :2]
    spot = landmark + NEAR_CELLS * grid.cell_m * jax.random.normal(near_key, (2,))
    cell = jnp.where(near < 0.5, anywhere.at[1:].set(grid.column_and_row(spot)), anywhere)

    first = rank == rank.min()
    # A delivery always has a task left. Any other flight comes mostly after its tasks.
    is_open = (rank < open_share) | first if site.delivery else rank < 4 * open_share - 3
    # In half of the restarts one task is partly done.
    left = site.tasks * is_open * jnp.where(first, jnp.minimum(2 * (1 - share_done), 1), 1)

    start = take_off(site, phase_key)
    restart = (restart < site.restart_share) & (grid.slots_to_end(cell) <= site.slots)
    return start._replace(
        cell=jnp.where(restart, cell, start.cell),
        megabits_left=jnp.where(restart, left, start.megabits_left),
    )


def cut_short(site: Site, state: State) -> Array:
    """Whether a training episode has had its share of actions."""
    return state.legs >= (site.restart_every or site.slots)


def observe(site: Site, state: State) -> Observation:
    """Where the UAV is, how each place lies from there, and what is left to send."""
    site, state, _ = _ranked(site, state)
    grid, is_open = site.grid, state.megabits_left > 0
    level, column, row = (2 * state.cell + 1) / np.array(grid.shape) - 1
    bearings = _bearings(site, grid.position(state.cell))
    # Serving open tasks first is what enforces them.
    users, of_delivery = is_open | ~is_open.any(), []
    if site.delivery:
        # A user with nothing left is of no more use, and one that is begun is served to the end.
        bearings *= jnp.append(is_open, np.ones(2))[:, None]
        begun = is_open & (state.megabits_left < site.tasks)
        users = jnp.where(begun.any(), begun, users)
        own = jnp.column_stack([bearings[:-2], state.megabits_left / site.tasks.max(), is_open])
        of_delivery = [begun, jnp.sum(own * begun[:, None], 0)]
    features = [column, row, level, bearings.ravel(), state.megabits_left / site.tasks, is_open]
    features += of_delivery + (_surroundings(site, is_open) if site.ranked_users else [])

    courses, levels, _, lengths = action_sizes(site)
    inside = grid.contains(state.cell + _compass_moves(site))
    always = jnp.ones(courses - len(inside) + levels, bool)
    allowed = jnp.hstack([inside, always, users, jnp.ones(lengths, bool)])
    return Observation(jnp.hstack(features), allowed)


def decode(site: Site, state: State, action: Array) -> Leg:
    site, _, order = _ranked(site, state)
    grid, (course, level, user, length) = site.grid, action
    user = user if order is None else order[user]
    heading, repeats = jnp.divmod(course, len(site.leg_slots))
    slots = jnp.array(site.leg_slots)[repeats]
    landmark = grid.column_and_row(site.landmarks)[heading - len(HEADINGS)]
    target = jnp.where(
        heading < len(HEADINGS),
        state.cell + jnp.array(_compass_moves(site))[course],
        along_line(state.cell, state.cell.at[1:].set(landmark), slots),
    )
    target = target.at[0].set(level.astype(target.dtype))
    moves, hovering = slots_between(state.cell, target), jnp.array(_hover_lengths(site))[length]
    seconds = jnp.where(moves > 0, grid.shortest_slot(target - state.cell), hovering)
    # A delivery waits out a leg that arrives early. Were some legs shorter than others, the
    # discount would pay the agent to dither with those and put its losses off.
    waits = site.delivery | (moves == 0)
    return Leg(target, jnp.maximum(moves, slots * waits), seconds, user)


def reward(site: Site, before: State, flown: Flown, after: State) -> Array:
    """For a delivery minus the time lost, and otherwise the objective of settling here.

    Time is lost against a link in free space. The bits add up to the tasks on every flight, so
    crediting them gives a signal in each leg and leaves the quickest flight the best.

    Settling means repeating the leg's first slot, after a crossing of the area that earned
    nothing: that is why long slots are better. It leaves the user independent of the course.
    """
    leg = flown.leg
    if site.delivery:
        sent = jnp.sum(before.megabits_left - after.megabits_left)
        return sent / (site.bandwidth_mhz * free_space_rate(site)) - leg.slots * leg.slot_seconds
    repeating = site.slots * leg.slot_seconds
    crossing = sum(site.cells) * site.grid.move_seconds[0]
    return flown.first_secrecy * repeating / (repeating + crossing)


def _ranked(site: Site, state: State) -> tuple[Site, State, Array | None]:
    """With `ranked_users`, both in the order begun, open and done, and then nearest first."""
    if not site.ranked_users:
        return site, state, None
    squared = squared_distance(site.user_points, site.grid.position(state.cell))
    is_open = state.megabits_left > 0
    begun = is_open & (state.megabits_left < site.tasks)
    order = jnp.argsort(jnp.where(is_open, -1 / squared - begun, squared))
    ranked = site.carrying(
        users=site.user_count,
        user_positions=site.user_points[order, :2],
        task_megabits=site.tasks[order],
    )
    return ranked, state._replace(megabits_left=state.megabits_left[order]), order


def _surroundings(site: Site, is_open: Array) -> list[Array]:
    """How far each user is from the eavesdropper, and on average from those with open tasks."""
    users, unit = site.user_points, (TYPICAL_CELLS * site.cell_size) ** 2
    apart = jnp.sqrt(squared_distance(users[:, None], users) / unit)
    remoteness = jnp.sum(apart * is_open, 1) / jnp.maximum(is_open.sum() - 1, 1) / 2
    exposure = jnp.log(squared_distance(users, site.eavesdropper_point) / unit + 0.01) / 2
    return [exposure * (is_open if site.delivery else 1), remoteness * is_open]


def _bearings(site: Site, uav: Array) -> Array:
    places = jnp.vstack([site.landmarks, site.eavesdropper_point])
    squared = squared_distance(places, uav)[:, None]
    log_distance = jnp.log(squared / (TYPICAL_CELLS * site.cell_size) ** 2) / 2
    return jnp.hstack([(places - uav)[:, :2] * jax.lax.rsqrt(squared), log_distance])


def _compass_moves(site: Site) -> np.ndarray:
    moves = HEADINGS[:, None] * np.array(site.leg_slots)[:, None]
    return np.pad(moves.reshape(-1, 2), ((0, 0), (1, 0))).astype(np.int32)


def _hover_lengths(site: Site) -> tuple[float, ...]:
    # A delivery gains nothing from a long slot that several short ones do not give it.
    return site.grid.durations_s[:1] if site.delivery else site.grid.durations_s
