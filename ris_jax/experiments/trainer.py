"""The compiled programs of a training run, each vmapped over seeds."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.agents.base import Agent
from ris_jax.experiments.evaluation import Chunk, design, policy_method, score
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.scenarios.base import Scenario


class Selection(NamedTuple):
    """For each seed, the weights that did best on its validation draws so far."""

    weights: Any
    score: Array
    iteration: Array


@jax.jit
def initialise(agent: Agent, scenario: Scenario, seeds: Array) -> tuple[Any, Selection]:
    """Each seed's training state, and a selection that the first validation replaces."""
    env = scenario.environment(agent.discrete)

    def one(seed: Array) -> tuple[Any, Selection]:
        state = agent.init(stream_key(seed, Stream.TRAINING), env, scenario)
        worst = jnp.array(-jnp.inf, float)
        return state, Selection(agent.weights(state), worst, jnp.zeros((), int))

    # Weak types would differ after the first chunk or a restore, and compile everything again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), jax.vmap(one)(seeds))


@functools.partial(jax.jit, donate_argnames="states")
def train_chunk(agent: Agent, scenario: Scenario, states: Any, start: Array, stop: Array) -> Any:
    """Advance every seed from iteration `start` to `stop`."""
    env = scenario.environment(agent.discrete)
    return jax.vmap(lambda state: agent.train_chunk(state, start, stop, env, scenario))(states)


@jax.jit
def validate(
    agent: Agent, scenario: Scenario, states: Any, best: Selection, draws: Chunk, iteration: Array
) -> tuple[Selection, dict[str, Array]]:
    """Score each seed's greedy policy on its own validation draws, and keep it if it is best."""

    def one(inputs: tuple[Any, Selection, Chunk]) -> tuple[Selection, dict[str, Array]]:
        weights, best, draws = inputs
        method = policy_method(type(agent).act, agent, weights)
        scores = score(scenario, draws, design(method, scenario, draws))
        now = Selection(weights, scenario.selection_score(scores).mean(), iteration)
        better = now.score >= best.score
        return jax.tree.map(lambda new, old: jnp.where(better, new, old), now, best), scores

    # One seed at a time, so that memory does not grow with seeds times draws.
    return jax.lax.map(one, (jax.vmap(agent.weights)(states), best, draws))


@jax.jit
def all_finite(states: Any) -> Array:
    """For each seed, whether no weight, optimiser moment or stored step is NaN or infinite."""
    floats = [x for x in jax.tree.leaves(states) if jax.dtypes.issubdtype(x.dtype, jnp.inexact)]
    return jnp.stack([jnp.isfinite(x).all(tuple(range(1, x.ndim))) for x in floats]).all(0)


@jax.jit
def finish(agent: Agent, scenario: Scenario, weights: Any, seeds: Array) -> Any:
    """`Agent.finish` for each seed."""
    env = scenario.environment(agent.discrete)

    def one(weights: Any, seed: Array) -> Any:
        return agent.finish(stream_key(seed, Stream.FINISHING), weights, env, scenario)

    return jax.vmap(one)(weights, seeds)


def policy_shapes(agent: Agent, scenario: Scenario, seeds: Any) -> Any:
    """The shapes of the finished weights, found without compiling."""
    return jax.eval_shape(
        lambda: finish(agent, scenario, initialise(agent, scenario, seeds)[1].weights, seeds)
    )
