"""Stepping many episodes side by side, restarting each as it ends."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Observation


class Episodes(NamedTuple):
    """The environments' states and current observations, stacked."""

    state: Any
    observation: Observation


class Transition(NamedTuple):
    """One step. `next_observation` precedes any restart, and is None in a one-step environment."""

    observation: Observation
    action: Array
    reward: Array
    next_observation: Observation | None
    terminated: Array
    truncated: Array


def start_episodes(key: PRNGKeyArray, count: int, env: Environment, params: Any) -> Episodes:
    """`count` fresh episodes."""
    return Episodes(*jax.vmap(env.reset, (0, None))(jax.random.split(key, count), params))


def advance(
    key: PRNGKeyArray, episodes: Episodes, actions: Array, env: Environment, params: Any
) -> tuple[Episodes, Transition]:
    """Take one action in each episode, and restart those that end."""
    count = len(actions)
    step_key, reset_key = jax.random.split(key)
    state, step = jax.vmap(env.step, (0, 0, 0, None))(
        jax.random.split(step_key, count), episodes.state, actions, params
    )
    transition = Transition(
        episodes.observation,
        actions,
        step.reward,
        None if env.one_step else step.observation,
        step.terminated,
        step.truncated,
    )
    fresh = start_episodes(reset_key, count, env, params)
    if env.one_step:
        return fresh, transition
    ended = step.terminated | step.truncated
    restart = jax.vmap(jnp.where)
    going_on = Episodes(state, step.observation)
    return jax.tree.map(lambda new, old: restart(ended, new, old), fresh, going_on), transition
