"""The rules of a flight, which every scenario and formulation shares.

An action becomes a *leg*: a run of equal slots along a straight line, all for one user. The
paper's legs are one slot long.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ris_jax.scenarios.uav.links import slot_rates, task_megabits
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.grid import along_line


class State(NamedTuple):
    """A flight so far."""

    cell: Int[Array, " 3"]
    megabits_left: Float[Array, " users"]
    slot: Int[Array, ""]
    legs: Int[Array, ""]
    seconds: Float[Array, ""]
    secret_bits_per_hz: Float[Array, ""]
    """Like `seconds`, summed over each leg's first slot: the whole flight in the paper's form."""
    phase_key: PRNGKeyArray


class Leg(NamedTuple):
    """Some slots on the way to `target`, or in it once it is reached."""

    target: Int[Array, " 3"]
    slots: Int[Array, ""]
    slot_seconds: Float[Array, ""]
    user: Int[Array, ""]


class Flown(NamedTuple):
    """What the rules made of a leg."""

    leg: Leg
    first_secrecy: Float[Array, ""]
    refused: Bool[Array, ""]


def take_off(site: Site, phase_key: PRNGKeyArray) -> State:
    """The real start."""
    count, amount = jnp.zeros((), jnp.int32), jnp.zeros(())
    return State(site.grid.start, site.tasks, count, count, amount, amount, phase_key)


def delivered(site: Site, state: State) -> Array:
    """Whether this is a delivery with no task left."""
    return site.delivery & jnp.all(state.megabits_left <= 0)


def finished(site: Site, state: State) -> Array:
    """Whether a delivery is over, which may be before its slots run out."""
    return delivered(site, state) & (site.grid.slots_to_end(state.cell) == 0)


def fly(site: Site, state: State, leg: Leg) -> tuple[State, Flown]:
    """Fly as much of `leg` as the rules allow, which is at least one slot.

    A leg out of bounds or over a speed limit is refused and hovers for a slot. A leg stops once
    it meets its user's task.
    """
    grid = site.grid
    too_fast = leg.slot_seconds < grid.shortest_slot(leg.target - state.cell)
    refused = too_fast | ~grid.contains(leg.target)
    leg = leg._replace(
        target=jnp.where(refused, state.cell, leg.target),
        slots=jnp.where(refused, 1, jnp.clip(site.slots - state.slot, 1, leg.slots)),
    )
    if grid.end_cell is not None:
        leg = _within_reach_of_the_end(site, state, leg)
    leg, left, secrecy = _transmit(site, state, leg)
    after = State(
        along_line(state.cell, leg.target, leg.slots),
        jnp.where(jnp.arange(site.user_count) == leg.user, left, state.megabits_left),
        state.slot + leg.slots.astype(jnp.int32),
        state.legs + 1,
        state.seconds + leg.slot_seconds,
        state.secret_bits_per_hz + leg.slot_seconds * secrecy,
        state.phase_key,
    )
    return after, Flown(leg, secrecy, refused)


def _within_reach_of_the_end(site: Site, state: State, leg: Leg) -> Leg:
    """`leg` cut short in time. With no slot to spare or nothing to deliver, the way to the end."""
    grid, moves = site.grid, jnp.arange(1, site.longest_leg + 1)
    needed = moves + grid.slots_to_end(along_line(state.cell, leg.target, moves))
    in_time = jnp.sum(needed <= site.slots - state.slot)
    homing = (in_time == 0) | delivered(site, state)
    return Leg(
        jnp.where(homing, grid.end_from(state.cell), leg.target),
        jnp.clip(jnp.where(homing, grid.slots_to_end(state.cell), in_time), 1, leg.slots),
        jnp.where(homing, grid.move_seconds[0], leg.slot_seconds),
        leg.user,
    )


def _transmit(site: Site, state: State, leg: Leg) -> tuple[Leg, Array, Array]:
    """`leg` up to the slot that meets its task, the megabits then left, and its first secrecy.

    Later slots change the state only while the task is open, so a long leg is usually cheap.
    """
    task = state.megabits_left[leg.user]

    def counts(carry: tuple[Array, Array, Array]) -> Array:
        done, sent, _ = carry
        return (done == 0) | ((done < leg.slots) & (sent < task))

    def send(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, sent, first = carry
        uav = site.grid.position(along_line(state.cell, leg.target, done + 1))
        rates = slot_rates(site, state.phase_key, state.slot + done, uav, leg.user)
        sent += task_megabits(site, rates, leg.slot_seconds)
        return done + 1, sent, jnp.where(done == 0, rates.secrecy, first)

    zero = jnp.zeros_like(task)
    done, sent, first = jax.lax.while_loop(counts, send, (jnp.int32(0), zero, zero))
    slots = jnp.where(task > 0, done, leg.slots)
    return leg._replace(slots=slots), jnp.maximum(task - sent, 0), first
