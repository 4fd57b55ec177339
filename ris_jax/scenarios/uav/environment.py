"""The one environment of the UAV scenarios, and a policy's whole flight through it."""

from typing import Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Discrete, Environment, Observation, Policy, Timestep
from ris_jax.scenarios.uav import paper, structured
from ris_jax.scenarios.uav.episode import Flown, Leg, State, finished, fly, take_off
from ris_jax.scenarios.uav.site import Site
from ris_jax.solvers.flight.grid import Flight, Grid, along_line


class Formulation(Protocol):
    """What the modules `structured` and `paper` both provide."""

    def action_sizes(self, site: Site) -> tuple[int, ...]: ...
    def feature_names(self, site: Site) -> tuple[str, ...]: ...
    def begin(self, site: Site, key: PRNGKeyArray) -> State: ...
    def cut_short(self, site: Site, state: State) -> Array: ...
    def observe(self, site: Site, state: State) -> Observation: ...
    def decode(self, site: Site, state: State, action: Array) -> Leg: ...
    def reward(self, site: Site, before: State, flown: Flown, after: State) -> Array: ...


FORMULATIONS: dict[str, Formulation] = {"structured": structured, "paper": paper}


@jax.jit
def reset(key: PRNGKeyArray, site: Site) -> tuple[State, Observation]:
    form = FORMULATIONS[site.formulation]
    state = form.begin(own := site.laid_out(key), key)
    # A flight's key decides its layout too.
    state = state._replace(phase_key=key) if site.random_layouts else state
    return state, form.observe(own, state)


@jax.jit
def step(key: PRNGKeyArray, state: State, action: Array, site: Site) -> tuple[State, Timestep]:
    form, site = FORMULATIONS[site.formulation], site.laid_out(state.phase_key)
    after, flown = fly(site, state, form.decode(site, state, action))
    done = finished(site, after)
    out_of_time = (after.slot >= site.slots) | form.cut_short(site, after)
    reward = form.reward(site, state, flown, after)
    return after, Timestep(form.observe(site, after), reward, done, out_of_time & ~done)


def environment(site: Site) -> Environment:
    form = FORMULATIONS[site.formulation]
    actions = Discrete(form.action_sizes(site))
    return Environment(reset, step, actions, feature_names=form.feature_names(site))


def follow(
    site: Site, policy: Policy, key: PRNGKeyArray, phase_key: PRNGKeyArray
) -> tuple[Flight, Array]:
    """The flight of `policy` from the real start, and how many of its moves were refused."""
    form, site = FORMULATIONS[site.formulation], site.laid_out(phase_key)

    def going(carry: tuple[State, tuple[Array, Leg], Array]) -> Array:
        return (carry[0].slot < site.slots) & ~finished(site, carry[0])

    def act(
        carry: tuple[State, tuple[Array, Leg], Array],
    ) -> tuple[State, tuple[Array, Leg], Array]:
        state, log, refusals = carry
        action = policy(jax.random.fold_in(key, state.legs), form.observe(site, state))
        after, flown = fly(site, state, form.decode(site, state, action))
        log = jax.tree.map(
            lambda rows, row: rows.at[state.slot].set(row.astype(rows.dtype)),
            log,
            (state.cell, flown.leg),
        )
        return after, log, refusals + flown.refused

    cells, counts = jnp.zeros((site.slots, 3), jnp.int32), jnp.zeros(site.slots, jnp.int32)
    blank = (cells, Leg(cells, counts, jnp.zeros(site.slots), counts))
    last, log, refusals = jax.lax.while_loop(
        going, act, (take_off(site, phase_key), blank, jnp.array(0))
    )
    return _slot_by_slot(site.grid, *log, last.slot), refusals


def _slot_by_slot(grid: Grid, origins: Array, legs: Leg, length: Array) -> Flight:
    """The flight of legs that are each stored at the slot in which they begin."""
    slot = jnp.arange(grid.slots)
    began = jax.lax.cummax(jnp.where(legs.slots > 0, slot, 0))
    moves = jnp.minimum(slot + 1, length) - began
    cells = jnp.vstack([grid.start, along_line(origins[began], legs.target[began], moves)])
    durations = jnp.where(slot < length, legs.slot_seconds[began], 0)
    return Flight(grid.position(cells), legs.user[began], durations)
