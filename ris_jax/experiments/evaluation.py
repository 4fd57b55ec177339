"""Running any method on a scenario's draws, timing it, and scoring it with the one function."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Act, Agent
from ris_jax.experiments.memory import require_room, tree_bytes
from ris_jax.experiments.sharding import across_devices, padded_rows, spread
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Method, Scenario, draw_keys

CHUNK_BYTES = 8 << 20
CHUNK_DRAWS = 256
ACCELERATOR_WIDTH = 32
"""How many times larger a chunk is on a GPU or TPU, which has no cache to stay within."""
WARM_UP_SECONDS = 0.5


class Outcome(NamedTuple):
    """One method on all draws."""

    scores: dict[str, np.ndarray]
    """Each metric as ``[seeds, draws]``; a baseline has one row."""
    solutions: Any
    """Stacked over draws; for an agent, its first seed's."""
    seconds_per_sample: float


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


def load_chunk(source: Callable[..., Any], key: PRNGKeyArray, indices: np.ndarray) -> Chunk:
    """The draws with these indices in the stream of `key`, from a scenario's `source` method."""
    problem_key, design_keys, score_keys = _chunk_keys(key, indices)
    return Chunk(jax.device_put(source(problem_key, indices)), design_keys, score_keys)


@functools.cache
def _policy_function(act: Act) -> Callable[..., Any]:
    def method(agent: Agent, weights: Any, scenario: Scenario, keys: Array, problems: Any) -> Any:
        policy = functools.partial(act, agent, weights, scenario.environment(agent.discrete))
        return jax.vmap(functools.partial(scenario.follow, agent.discrete, policy))(keys, problems)

    return method


def policy_method(act: Act, agent: Agent, weights: Any) -> Partial:
    """One way for an agent to act, as a `Method` whose weights are arguments and not constants."""
    return Partial(_policy_function(act), agent, weights)


@jax.jit
def design(method: Partial, scenario: Scenario, chunk: Chunk) -> Any:
    """`Chunk.design`, with the draws spread over the devices."""
    return across_devices(lambda part: part.design(method, scenario), chunk)


@jax.jit
def score(scenario: Scenario, chunk: Chunk, solutions: Any) -> dict[str, Array]:
    """`Chunk.score`, with the draws spread over the devices."""
    return across_devices(lambda part: part[0].score(scenario, part[1]), (chunk, solutions))


def compare(
    scenario: Scenario,
    methods: Mapping[str, Sequence[Partial]],
    key: PRNGKeyArray,
    count: int,
    on_progress: Callable[[int], None] = lambda done: None,
) -> dict[str, Outcome]:
    """Every method, given once for each of its seeds, on the same `count` draws.

    Draws pass in chunks, so working memory does not depend on `count`.
    """
    compiled: dict[str, Any] = {}
    scores: dict[str, list[Any]] = {name: [None] * len(seeds) for name, seeds in methods.items()}
    solutions: dict[str, Any] = dict.fromkeys(methods)
    seconds = dict.fromkeys(methods, 0.0)
    for rows, chunk in _chunks(scenario, key, count):
        for name, seeds in methods.items():
            for seed, method in enumerate(seeds):
                first = name not in compiled
                if first:
                    compiled[name] = design.lower(method, scenario, chunk).compile()
                answer, took = _timed(compiled[name], method, scenario, chunk)
                # A program's first run pays for its buffers, which matters only if it is short.
                if first and took < WARM_UP_SECONDS:
                    answer, took = _timed(compiled[name], method, scenario, chunk)
                seconds[name] += took / len(seeds) / count
                values = score(scenario, chunk, answer)
                _refuse_nan(name, values[scenario.metrics[0].name], rows)
                scores[name][seed] = _fill(scores[name][seed], values, rows, count)
                if seed == 0:
                    solutions[name] = _fill(solutions[name], answer, rows, count)
        on_progress(rows.stop)
    return {
        name: Outcome(
            jax.tree.map(lambda *seeds: np.stack(seeds), *scores[name]),
            solutions[name],
            seconds[name],
        )
        for name in methods
    }


def check_exportable(scenario: Scenario, count: int) -> None:
    """Refuse, without compiling, draws that make no channel file or that memory cannot hold."""
    one_draw = jax.eval_shape(lambda: scenario.export_problems(scenario.draw(jax.random.key(0))))
    require_room(count * tree_bytes(one_draw), "the channels need", "lower samples")


def channel_arrays(scenario: Scenario, key: PRNGKeyArray, count: int) -> dict[str, np.ndarray]:
    """The draws that `compare` scores with this key, as the arrays of a channel file."""
    arrays = None
    for rows, chunk in _chunks(scenario, key, count):
        arrays = _fill(arrays, scenario.export_problems(chunk.problems), rows, count)
    return arrays or {}


@jax.jit
def _chunk_keys(key: PRNGKeyArray, indices: Array) -> tuple[Array, Array, Array]:
    problem_key, design_key, score_key = jax.random.split(key, 3)
    return problem_key, draw_keys(design_key, indices), draw_keys(score_key, indices)


def _chunks(scenario: Scenario, key: PRNGKeyArray, count: int) -> Iterator[tuple[slice, Chunk]]:
    draw_bytes = tree_bytes(jax.eval_shape(type(scenario).draw, scenario, key))
    width = 1 if jax.default_backend() == "cpu" else ACCELERATOR_WIDTH
    each = np.clip(width * CHUNK_BYTES // max(draw_bytes, 1), 1, width * CHUNK_DRAWS)
    largest = int(each) * jax.local_device_count()
    # Chunks of one size share a program; evening them out leaves the least padding.
    size = -(-count // -(-count // largest))
    for start in range(0, count, size):
        indices = np.minimum(start + padded_rows(size), count - 1)
        chunk = spread(load_chunk(scenario.problems, key, indices))
        yield slice(start, min(start + size, count)), chunk


def _refuse_nan(method: str, values: Array, rows: slice) -> None:
    if (bad := np.isnan(np.asarray(values))).any():
        raise InputError(
            f"{method} scores NaN on draw {rows.start + bad.argmax()}; check that powers, noise "
            "and gains give an SNR that single precision can hold"
        )


def _timed(program: Any, *arguments: Any) -> tuple[Any, float]:
    jax.block_until_ready(arguments)
    start = time.perf_counter()
    answer = jax.block_until_ready(program(*arguments))
    return answer, time.perf_counter() - start


def _fill(whole: Any, part: Any, rows: slice, count: int) -> Any:
    if whole is None:
        whole = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), part)
    for into, values in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
        into[rows] = np.asarray(values)[: rows.stop - rows.start]
    return whole
