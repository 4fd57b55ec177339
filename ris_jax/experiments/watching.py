"""Showing a training run as it goes: its two tables, TensorBoard, and a user's callback."""

import contextlib
import importlib.util
import itertools
import math
import statistics
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path

from ris_jax.experiments import folder as files
from ris_jax.experiments.loop import Rows, Watch
from ris_jax.experiments.writing import write_csv
from ris_jax.fields import InputError

type Callback = Callable[[int, dict[str, float]], object]
"""Takes the step, and each value's mean over the seeds."""

REST = 100
"""After writing, it waits this many times as long as that took."""


def check_tensorboard() -> None:
    """Refuse before any work if the extra is missing."""
    if not importlib.util.find_spec("tensorboardX"):
        raise InputError("tensorboard=true needs the extra: pip install '.[tensorboard]'")


@contextlib.contextmanager
def watching(
    folders: Mapping[str, Path], callback: Callback | None, tensorboard: bool
) -> Generator[Watch]:
    """`folders` has each point's under its name. The tables are whole however the block ends."""
    tables: dict[Path, Rows] = {}
    boards: dict[str, Callback] = {}
    next_write = 0.0

    def write() -> None:
        for path in list(tables):
            if rows := tables.pop(path):
                write_csv(path, rows)

    def watch(step: int, curves: Sequence[Rows], logs: Sequence[Rows]) -> None:
        nonlocal next_write
        told: dict[str, float] = {}
        for (name, folder), curve, log in zip(folders.items(), curves, logs, strict=True):
            tables.update({folder / f"{files.CURVE}.csv": curve, folder / f"{files.LOG}.csv": log})
            values = _newest(step, curve, log)
            told |= {f"{name}/{key}" if name else key: value for key, value in values.items()}
            if tensorboard:
                if name not in boards:
                    boards[name] = stack.enter_context(_board(folder / files.BOARD, step))
                boards[name](step, values)
        if (began := time.monotonic()) >= next_write:
            write()
            next_write = began + REST * (time.monotonic() - began)
        if callback and told:
            callback(step, told)

    with contextlib.ExitStack() as stack:
        stack.callback(write)
        yield watch


def _newest(step: int, curve: Rows, log: Rows) -> dict[str, float]:
    rows = list(itertools.takewhile(lambda row: row["step"] == step, reversed(log)))
    names = [name for row in rows[:1] for name in row if name not in ("step", "seed")]
    means = {name: statistics.fmean(row[name] for row in rows) for name in names}
    if curve[-1]["step"] == step:
        means["validation"] = float(curve[-1]["mean"])
    return {name: mean for name, mean in means.items() if not math.isnan(mean)}


@contextlib.contextmanager
def _board(folder: Path, first_step: int) -> Generator[Callback]:
    from tensorboardX import SummaryWriter

    def add(step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            writer.add_scalar(name, value, step)

    # What a killed run wrote after its last checkpoint is then hidden.
    with SummaryWriter(str(folder), purge_step=first_step, flush_secs=10) as writer:
        yield add
