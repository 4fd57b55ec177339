"""A scenario's draws in chunks, and the compiled programs that design for them and score them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Act, Agent, OnOtherWeights, Weights
from ris_jax.compiling import Program, brief, strongly_typed
from ris_jax.cores import on_cpu
from ris_jax.experiments.memory import require_room, tree_bytes
from ris_jax.experiments.sharding import across_devices, padded_rows, spread
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Method, Part, Scenario, draw_keys
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.downlink.frames import routes

CHUNK_BYTES = 8 << 20
ACCELERATOR_WIDTH = 32
"""How many times larger a chunk is on a GPU or TPU, which has no cache to stay within."""


class Chunk(NamedTuple):
    """Some draws, with the keys that every method shares on them."""

    problems: Any
    design_keys: PRNGKeyArray
    score_keys: PRNGKeyArray

    def design(self, method: Method, scenario: Scenario) -> Any:
        """All the work from problems to solutions."""
        return method(scenario, self.design_keys, self.problems)

    def score(self, scenario: Scenario, solutions: Any) -> dict[str, Array]:
        """Each metric for each draw."""
        return jax.vmap(scenario.score)(self.score_keys, self.problems, solutions)


def load_chunk(
    scenario: Scenario, key: PRNGKeyArray, indices: np.ndarray, part: Part = "test"
) -> Chunk:
    """The draws with these indices in the stream of `key`."""
    problem_key, design_keys, score_keys = _chunk_keys(key, indices)
    return Chunk(
        jax.device_put(scenario.problems(problem_key, indices, part)), design_keys, score_keys
    )


def training_chunk(scenario: Scenario, key: PRNGKeyArray, indices: np.ndarray) -> Chunk:
    """Likewise of the draws that an agent may learn from."""
    problem_key, *keys = _chunk_keys(key, indices)
    return Chunk(Scenario.problems(scenario, problem_key, indices), *keys)


@functools.cache
def _policy_function(act: Act) -> Callable[..., Any]:
    def method(
        agent: Agent, weights: Weights, scenario: Scenario, keys: Array, problems: Any
    ) -> Any:
        policy = functools.partial(act, agent, weights, scenario.environment(agent.discrete))
        return jax.vmap(functools.partial(scenario.follow, agent.discrete, policy))(keys, problems)

    return method


def each_seed(weights: Weights) -> list[Weights]:
    """Stacked weights as one pytree for each seed."""
    weights = jax.device_get(weights)
    count = len(jax.tree.leaves(weights)[0])
    return [
        jax.device_put(jax.tree.map(lambda leaf, seed=seed: leaf[seed], weights))
        for seed in range(count)
    ]


def policy_method(act: Act, agent: Agent, weights: Weights) -> Partial:
    """One way for an agent to act, as a `Method` whose weights are arguments and not constants."""
    if isinstance(act, OnOtherWeights):
        return policy_method(act.act, agent, act.derive(weights))
    return Partial(_policy_function(act), agent, weights)


@Program
def design(method: Partial, scenario: Scenario, chunk: Chunk) -> Any:
    """`Chunk.design`, with the draws spread over the devices."""
    return strongly_typed(across_devices(lambda part: part.design(method, scenario), chunk))


@Program
def score(scenario: Scenario, chunk: Chunk, solutions: Any) -> dict[str, Array]:
    """`Chunk.score`, with the draws spread over the devices."""
    return across_devices(lambda part: part[0].score(scenario, part[1]), (chunk, solutions))


def chunks(
    scenario: Scenario,
    key: PRNGKeyArray,
    count: int,
    first: int = 0,
    part: Part = "test",
    size: int | None = None,
) -> Iterator[tuple[slice, Chunk]]:
    """The draws from `first` on, a chunk at a time."""
    size = size or chunk_size(scenario, count)
    for start in range(first, count, size):
        chunk = load_chunk(scenario, key, np.minimum(start + padded_rows(size), count - 1), part)
        yield slice(start, min(start + size, count)), spread(chunk)


def chunk_size(scenario: Scenario, count: int) -> int:
    """So many of `count` draws that working memory stays bounded."""
    draw_bytes = tree_bytes(jax.eval_shape(type(scenario).draw, scenario, jax.random.key(0)))
    width = 1 if on_cpu() else ACCELERATOR_WIDTH
    each = np.clip(width * CHUNK_BYTES // max(draw_bytes, 1), 1, width * scenario.chunk_draws)
    largest = int(each) * jax.local_device_count()
    # Chunks of one size share a program; evening them out leaves the least padding.
    return -(-count // -(-count // largest))


def filled[Tree](whole: Tree | None, part: Tree, rows: slice, count: int) -> Tree:
    """`whole`, made on the host if it is None, with a chunk's values in these rows."""
    if whole is None:
        whole = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), part)
    for into, values in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
        into[rows] = np.asarray(values)[: rows.stop - rows.start]
    return whole


def check_exportable(scenario: Scenario, count: int) -> None:
    """Refuse, without compiling, draws that make no channel file or that memory cannot hold."""
    if not isinstance(scenario, Downlink):
        raise InputError(f"scenario={scenario.name} has no channel matrices to write to a file")
    one_frame = tree_bytes(jax.eval_shape(lambda: scenario.channels(jax.random.key(0))))
    require_room(count * (scenario.frames or 1) * one_frame, "the channels need", "lower samples")


def channel_arrays(scenario: Any, key: PRNGKeyArray, count: int) -> dict[str, np.ndarray]:
    """The test draws of this key, as the arrays of a channel file."""
    arrays = None
    for rows, chunk in chunks(scenario, key, count):
        links = routes(scenario, chunk.problems) if scenario.frames else chunk.problems.true
        arrays = filled(arrays, links._asdict(), rows, count)
    assert arrays
    if scenario.frames and "bs_ris" in arrays:
        held = arrays["bs_ris"][:, :1]
        if all((route == route[:1]).all() for route in arrays["bs_ris"]):
            arrays["bs_ris"] = held.copy()
    return arrays


@brief
def _chunk_keys(key: PRNGKeyArray, indices: Array) -> tuple[Array, Array, Array]:
    problem_key, design_key, score_key = jax.random.split(key, 3)
    return problem_key, draw_keys(design_key, indices), draw_keys(score_key, indices)
