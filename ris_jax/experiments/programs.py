"""The compiled programs of a training run, each over all members of a `Population`."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.agents.base import Agent
from ris_jax.compiling import Program, brief, strongly_typed, with_leaves
from ris_jax.cores import on_cpu
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.experiments.sharding import across_devices
from ris_jax.experiments.validation import Selection
from ris_jax.scenarios.base import Scenario


@brief
def initialise(
    agent: Agent, scenario: Scenario, seeds: Array, varied: Any = None
) -> tuple[Any, Selection]:
    """Each seed's training state, and a selection that the first validation replaces."""

    def one(agent: Agent, scenario: Scenario, seed: Array) -> tuple[Any, Selection]:
        env = scenario.environment(agent.discrete)
        state = agent.init(stream_key(seed, Stream.TRAINING), env, scenario)
        worst = jnp.array(-jnp.inf, float)
        return state, Selection(agent.weights(state), worst, jnp.zeros((), int))

    return strongly_typed(_each_member(one, agent, scenario, varied, seeds))


@functools.partial(Program, donate_argnames="states")
def train_chunk(
    agent: Agent, scenario: Scenario, states: Any, start: Array, stop: Array, varied: Any = None
) -> Any:
    """Advance every seed from iteration `start` to `stop`. States may be `Noted`."""

    def one(agent: Agent, scenario: Scenario, state: Any) -> Any:
        return agent.train_chunk(state, start, stop, scenario.environment(agent.discrete), scenario)

    return _each_member(one, agent, scenario, varied, states, agent.large_steps and on_cpu())


def all_finite(states: Any) -> np.ndarray:
    """For each seed, whether no weight, optimiser moment or stored step is NaN or infinite."""
    floats = [x for x in jax.tree.leaves(states) if jax.dtypes.issubdtype(x.dtype, jnp.inexact)]
    # NumPy reads a CPU's arrays where they are, and has nothing to compile.
    return np.asarray(
        _finite(np, floats) if on_cpu() else jax.jit(_finite, static_argnums=0)(jnp, floats)
    )


def _finite(library: ModuleType, floats: list[Array]) -> Any:
    rows = [library.isfinite(x).all(tuple(range(1, x.ndim))) for x in floats]
    return library.stack(rows).all(0)


@Program
def finish(agent: Agent, scenario: Scenario, weights: Any, seeds: Array, varied: Any = None) -> Any:
    """`Agent.finish` for each seed."""

    def one(agent: Agent, scenario: Scenario, inputs: tuple[Any, Array]) -> Any:
        weights, seed = inputs
        env = scenario.environment(agent.discrete)
        return agent.finish(stream_key(seed, Stream.FINISHING), weights, env, scenario)

    return _each_member(one, agent, scenario, varied, (weights, seeds))


def policy_shapes(agent: Agent, scenario: Scenario, seeds: Any) -> Any:
    """The shapes of the finished weights, found without compiling."""
    _, best = initialise.jitted.eval_shape(agent, scenario, seeds)
    return finish.jitted.eval_shape(agent, scenario, best.weights, seeds)


def _each_member(
    function: Callable[[Agent, Scenario, Any], Any],
    agent: Agent,
    scenario: Scenario,
    varied: dict[int, Array] | None,
    rows: Any,
    in_turn: bool = False,
) -> Any:
    """``function(agent, scenario, row)`` for each row, with that member's own `varied` leaves."""

    def one(inputs: tuple[dict[int, Array], Any]) -> Any:
        own, row = inputs
        return function(*with_leaves((agent, scenario), own), row)

    def on_device(batch: Any) -> Any:
        if len(jax.tree.leaves(batch)[0]) == 1:
            # A batch axis of length 1 keeps XLA from its best kernels.
            return jax.tree.map(lambda x: x[None], one(jax.tree.map(lambda x: x[0], batch)))
        return jax.lax.map(one, batch) if in_turn else jax.vmap(one)(batch)

    return across_devices(on_device, (varied or {}, rows))
