"""Stepping many episodes side by side, restarting each as it ends."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.cores import on_cpu
from ris_jax.environment import Environment, Observation, Params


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


def start_episodes(key: PRNGKeyArray, count: int, env: Environment, params: Params) -> Episodes:
    """`count` fresh episodes."""
    return Episodes(*jax.vmap(env.reset, (0, None))(jax.random.split(key, count), params))


def advance(
    key: PRNGKeyArray, episodes: Episodes, actions: Array, env: Environment, params: Params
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
    if env.one_step:
        return start_episodes(reset_key, count, env, params), transition

    def restart(carry: tuple[Episodes, Array]) -> tuple[Episodes, Array]:
        going_on, ended = carry
        fresh = start_episodes(reset_key, count, env, params)
        pick = functools.partial(jax.vmap(jnp.where), ended)
        return jax.tree.map(pick, fresh, going_on), jnp.zeros_like(ended)

    carry = Episodes(state, step.observation), step.terminated | step.truncated
    if not on_cpu():
        return restart(carry)[0], transition
    # A loop of at most one turn: unlike a branch, it still skips the resets under vmap over seeds.
    return jax.lax.while_loop(lambda carry: carry[1].any(), restart, carry)[0], transition
