"""Every method on the same draws, timed, and scored by the one function."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from ris_jax.compiling import waiting_threads
from ris_jax.experiments import writing
from ris_jax.experiments.evaluation import Chunk, chunks, design, filled, score
from ris_jax.experiments.memory import release_freed
from ris_jax.experiments.methods import Row
from ris_jax.experiments.sharding import spread
from ris_jax.experiments.signals import HeldSignals
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Kind, Scenario

WARM_UP_SECONDS = 0.5
SAVE_SECONDS = 120.0


class Outcome(NamedTuple):
    """One method on all draws."""

    kind: Kind
    scores: dict[str, np.ndarray]
    """Each metric as ``[seeds, draws]``; a baseline has one row."""
    solutions: Any
    """Stacked over draws; for an agent, its first seed's."""
    seconds_per_sample: float
    settings: Mapping[str, float] | None = None


class Tally:
    """The draws scored so far. With a `folder` they outlive the process, under the name `tag`."""

    def __init__(self, methods: Mapping[str, Row], folder: Path | None, tag: str) -> None:
        self.scores: dict[str, list[Any]] = {k: [None] * len(v.ways) for k, v in methods.items()}
        self.solutions: dict[str, Any] = dict.fromkeys(methods)
        self.folder, self.tag, self.saved_at = folder, tag, time.monotonic()
        self.reached = 0, np.zeros(len(methods))
        """The draws that are done, and each method's seconds on them: one value, set at once."""
        self.earlier: list[Path] = []
        while folder and writing.is_ours(path := folder / f"{tag}-{self.reached[0]}.npz"):
            with np.load(path, allow_pickle=False) as part:
                self.reached = int(part["stop"]), part["seconds"]
            self.earlier.append(path)
        self.saved = self.reached[0]

    def save(self) -> None:
        """Store the draws that are not stored yet."""
        (stop, seconds), self.saved_at = self.reached, time.monotonic()
        if self.folder and stop > self.saved:
            writing.make_folder(self.folder)
            arrays = {str(n): leaf[self.saved : stop] for n, leaf in enumerate(self._leaves())}
            path = self.folder / f"{self.tag}-{self.saved}.npz"
            writing.write_npz(path, arrays | {"stop": np.array(stop), "seconds": seconds})
            self.saved = stop

    def complete(self) -> None:
        """Fill in the draws that an earlier process scored."""
        for path in self.earlier:
            with np.load(path, allow_pickle=False) as part:
                for number, leaf in enumerate(self._leaves()):
                    values, stop = part[str(number)], int(part["stop"])
                    leaf[stop - len(values) : stop] = values

    def _leaves(self) -> list[np.ndarray]:
        return jax.tree.leaves((self.scores, self.solutions))


def compare(
    scenario: Scenario,
    methods: Mapping[str, Row],
    key: PRNGKeyArray,
    count: int,
    on_progress: Callable[[int], None] = lambda done: None,
    tally: Tally | None = None,
) -> dict[str, Outcome]:
    """Every method, once for each of its seeds, on the same `count` draws."""
    tally, compiled = tally or Tally(methods, None, ""), None
    with HeldSignals(first=tally.save), waiting_threads() as threads:
        for rows, chunk in chunks(scenario, key, count, tally.reached[0]):
            first, seconds = compiled is None, tally.reached[1].copy()
            compiled = _compile(threads, scenario, methods, chunk) if first else compiled
            for number, (name, row) in enumerate(methods.items()):
                for seed, way in enumerate(row.ways):
                    if isinstance(way, Partial):
                        program = compiled[name]  # pyrefly: ignore[unsupported-operation]
                        warm_up = first and seed == 0
                        answer, took = _timed(threads, warm_up, program, way, scenario, chunk)
                    else:
                        answer, took = way(chunk, rows)
                        answer = spread(answer)
                    seconds[number] += took / len(row.ways)
                    values = score(scenario, chunk, answer)
                    _refuse_nan(name, np.asarray(values[scenario.metrics[0].name]), rows)
                    tally.scores[name][seed] = filled(tally.scores[name][seed], values, rows, count)
                    if seed == 0:
                        tally.solutions[name] = filled(tally.solutions[name], answer, rows, count)
            # The last chunk is never stored, so a later process has one to learn the shapes from.
            if rows.stop < count:
                tally.reached = rows.stop, seconds
            if time.monotonic() > tally.saved_at + SAVE_SECONDS:
                with HeldSignals():
                    tally.save()
            on_progress(rows.stop)
    tally.complete()
    return {
        name: Outcome(
            row.kind,
            jax.tree.map(lambda *seeds: np.stack(seeds), *tally.scores[name]),
            tally.solutions[name],
            float(took / count),
            row.settings,
        )
        for (name, row), took in zip(methods.items(), seconds, strict=True)
    }


def _compile(
    threads: ThreadPoolExecutor, scenario: Scenario, methods: Mapping[str, Row], chunk: Chunk
) -> dict[str, Callable[..., Any]]:
    """Side by side, and all before any is timed. The last take longest, so they go first."""
    release_freed()
    started = {
        name: threads.submit(design.jitted.lower(row.ways[0], scenario, chunk).compile)
        for name, row in reversed(list(methods.items()))
        if isinstance(row.ways[0], Partial)
    }
    compiled: dict[str, Any] = {name: program.result() for name, program in started.items()}
    release_freed()
    return compiled


def _timed(
    threads: ThreadPoolExecutor, warm_up: bool, program: Callable[..., Any], *arguments: Any
) -> tuple[Any, float]:
    def run() -> tuple[Any, float]:
        jax.block_until_ready(arguments)
        start = time.perf_counter()
        answer = jax.block_until_ready(program(*arguments))
        return answer, time.perf_counter() - start

    answer, took = threads.submit(run).result()
    # A program's first run pays for its buffers, which matters only if it is short.
    return threads.submit(run).result() if warm_up and took < WARM_UP_SECONDS else (answer, took)


def _refuse_nan(method: str, values: np.ndarray, rows: slice) -> None:
    if (bad := np.isnan(values)).any():
        raise InputError(
            f"{method} scores NaN on draw {rows.start + bad.argmax()}; check that the objective "
            "is defined there, and that powers, noise and gains are in the right units"
        )
