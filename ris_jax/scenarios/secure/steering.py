"""The environment: turn the surface's beam a few places at a time, and see what that does."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Observation, Timestep
from ris_jax.physics import Channels
from ris_jax.scenarios.secure import features, link

if TYPE_CHECKING:
    from ris_jax.scenarios.secure.scenario import Secure


class State(NamedTuple):
    """An episode under way."""

    sight: Channels
    beam: Array
    elapsed: Array
    memory: features.Memory


def begin(key: PRNGKeyArray, layout: link.Layout, scenario: "Secure") -> tuple[State, Observation]:
    """Start on a random beam and measure it once. That measurement earns no reward."""
    beam_key, fading_key = jax.random.split(key)
    beam = jax.random.randint(beam_key, (), 0, scenario.elements)
    sight = link.line_of_sight(scenario, layout)
    outcome = _measure(fading_key, sight, beam, scenario)
    memory = features.first_memory(scenario, outcome)
    memory, seen = features.observe(scenario, memory, beam, jnp.zeros_like(beam), outcome)
    return State(sight, beam, jnp.zeros_like(beam), memory), Observation(seen)


def reset(key: PRNGKeyArray, scenario: "Secure") -> tuple[State, Observation]:
    """Start on a fresh layout."""
    layout_key, key = jax.random.split(key)
    return begin(key, scenario.draw(layout_key), scenario)


def step(
    key: PRNGKeyArray, state: State, action: Array, scenario: "Secure"
) -> tuple[State, Timestep]:
    """Turn the beam, then transmit through fresh scattering."""
    turn = jnp.array(scenario.turns)[action[0]]
    beam, elapsed = (state.beam + turn) % scenario.elements, state.elapsed + 1
    outcome = _measure(key, state.sight, beam, scenario)
    memory, seen = features.observe(scenario, state.memory, beam, turn, outcome)
    out_of_time = elapsed >= scenario.episode_steps
    timestep = Timestep(Observation(seen), outcome.reward, jnp.array(False), out_of_time)
    return State(state.sight, beam, elapsed, memory), timestep


def _measure(key: PRNGKeyArray, sight: Channels, beam: Array, scenario: "Secure") -> link.Outcome:
    fading = link.fade(scenario, key, sight)
    return link.transmit(scenario, fading, link.beam_reflection(scenario, beam))
