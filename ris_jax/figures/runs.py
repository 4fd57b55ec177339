"""Making the runs that figures need, each once, however many processes take part.

Runs that share a compiled program are one piece of work. A process holds a piece by a file lock,
so local workers and cluster jobs need no other coordination.
"""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax

from ris_jax import api
from ris_jax.experiments.config import TRAINING_FIELDS
from ris_jax.experiments.folder import stored_steps
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.writing import locked
from ris_jax.fields import InputError
from ris_jax.figures.plan import Run

LOCKS = ".locks"


def unfinished(runs: Iterable[Run]) -> list[Run]:
    """The runs that have no result yet, each once."""
    distinct = {run.folder: run for run in runs}.values()
    return [run for run in distinct if stored_steps(run.folder) != run.experiment.settings.steps]


def pieces(runs: Iterable[Run]) -> dict[Path, list[Run]]:
    """The runs that differ only in numbers, under the path of their lock."""
    groups: dict[Path, list[Run]] = {}
    for run in runs:
        scenario, agent, settings = run.experiment
        layout = f"{jax.tree.structure((scenario, agent))} {settings.methods}"
        name = hashlib.sha256(layout.encode()).hexdigest()[:16]
        groups.setdefault(run.folder.parent / LOCKS / name, []).append(run)
    return groups


def make_runs(wanted: Callable[[], Iterable[Run]], progress: Progress, wait: bool = False) -> None:
    """Finish the `wanted` runs, and then any that it wants in view of those.

    Passes over those that fail, and without `wait` those that another process is making.
    """
    tried: set[Path] = set()

    def make_piece(piece: Iterable[Run]) -> None:
        for run in piece:
            lock = run.folder.parent / LOCKS / run.folder.name
            with contextlib.suppress(BlockingIOError), locked(lock, wait):
                if unfinished([run]):
                    _make(run, progress)
        # A whole build compiles more programs than one process can keep mapped.
        jax.clear_caches()

    while left := pieces(run for run in unfinished(wanted()) if run.folder not in tried):
        tried.update(run.folder for piece in left.values() for run in piece)
        for lock in list(left):
            with contextlib.suppress(BlockingIOError), locked(lock):
                make_piece(left.pop(lock))
        # With no piece of its own left, it helps with the others' from their ends.
        for piece in left.values():
            make_piece(reversed(piece))


def _make(run: Run, progress: Progress) -> None:
    (scenario, agent, settings), began = run.experiment, time.monotonic()
    fields: dict[str, Any] = settings.fields() | {"out": run.folder, "lean": True, "quiet": True}
    try:
        if agent:
            api.train(scenario, agent, **fields)
        else:
            api.solve(scenario, **{k: v for k, v in fields.items() if k not in TRAINING_FIELDS})
    except InputError as error:
        progress.warn(f"{run.folder} failed: {error}")
    else:
        progress.say(f"made {run.folder} in {time.monotonic() - began:.0f} s")
