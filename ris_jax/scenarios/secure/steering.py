"""The environment: turn the surface's beam a few places at a time, and see what that does."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Observation, Timestep
from ris_jax.physics import Channels
from ris_jax.scenarios.secure import features, link
from ris_jax.scenarios.secure.cell import Cell


class State(NamedTuple):
    """An episode under way."""

    sight: Channels
    beam: Array
    elapsed: Array
    memory: features.Memory


@jax.jit
def begin(key: PRNGKeyArray, layout: link.Layout, cell: Cell) -> tuple[State, Observation]:
    """Start on a random beam and measure it once. That measurement earns no reward."""
    beam_key, fading_key = jax.random.split(key)
    beam = jax.random.randint(beam_key, (), 0, cell.elements)
    sight = link.line_of_sight(cell, layout)
    outcome = _measure(fading_key, sight, beam, cell)
    memory = features.first_memory(cell, outcome)
    memory, seen = features.observe(cell, memory, beam, jnp.zeros_like(beam), outcome)
    return State(sight, beam, jnp.zeros_like(beam), memory), Observation(seen)


def reset(key: PRNGKeyArray, cell: Cell) -> tuple[State, Observation]:
    """Start on a fresh layout."""
    layout_key, key = jax.random.split(key)
    return begin(key, link.draw_layout(cell, layout_key), cell)


@jax.jit
def step(key: PRNGKeyArray, state: State, action: Array, cell: Cell) -> tuple[State, Timestep]:
    """Turn the beam, then transmit through fresh scattering."""
    turn = jnp.array(cell.turns)[action[0]]
    beam, elapsed = (state.beam + turn) % cell.elements, state.elapsed + 1
    outcome = _measure(key, state.sight, beam, cell)
    memory, seen = features.observe(cell, state.memory, beam, turn, outcome)
    out_of_time = elapsed >= cell.episode_steps
    timestep = Timestep(Observation(seen), outcome.reward, jnp.array(False), out_of_time)
    return State(state.sight, beam, elapsed, memory), timestep


def _measure(key: PRNGKeyArray, sight: Channels, beam: Array, cell: Cell) -> link.Outcome:
    fading = link.fade(cell, key, sight)
    return link.transmit(cell, fading, link.beam_reflection(cell, beam))
