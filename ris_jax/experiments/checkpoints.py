"""Whole-state Orbax checkpoints: one folder for each, renamed into place when it is complete.

Orbax is imported on use: that takes longer than many commands do.
"""

import contextlib
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments.arrays import from_arrays, leaf_names, to_arrays
from ris_jax.experiments.formats import FORMAT
from ris_jax.fields import InputError

KEPT = 2
EPISODES = "training.episodes."
"""What lies under this name is an environment's own business, so it is stored by number."""
_LEFTOVER = r"\d+\.(old|orbax-checkpoint-tmp.*)"


def saved_iterations(directory: Path) -> list[int]:
    """The iterations that have a complete checkpoint, newest first."""
    return sorted(
        (int(p.name) for p in directory.glob("*") if p.name.isdigit() and p.is_dir()), reverse=True
    )


def save(directory: Path, iteration: int, state: Any, rows: int, notes: dict[str, Any]) -> None:
    """Store the first `rows` of each leaf, and JSON `notes`. Older ones go once this is whole."""
    import orbax.checkpoint as ocp

    arrays, layout = _numbered({name: array[:rows] for name, array in to_arrays(state).items()})
    notes = {"format": FORMAT, "checksum": _checksum(arrays), "episodes": layout, **notes}
    items = ocp.args.Composite(
        state=ocp.args.PyTreeSave(arrays),
        notes=ocp.args.JsonSave(notes),
    )
    try:
        # What a killed save left would draw a warning from Orbax, or block a renaming.
        _remove(directory, _LEFTOVER)
        with _checkpointer() as checkpointer:
            checkpointer.save(directory.resolve() / str(iteration), items)
        _keep_newest(directory, KEPT)
    # A failed write comes as an OSError, a ValueError, a RuntimeError or a bare Exception.
    except Exception as error:
        raise InputError(
            f"cannot write a checkpoint in {directory} (is the disk full?); the earlier ones are "
            f"intact: {_first_line(error)}"
        ) from error


def read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """One checkpoint's named arrays and its notes. Raises `ValueError` if a byte has changed."""
    import orbax.checkpoint as ocp

    items = ocp.args.Composite(state=ocp.args.PyTreeRestore(), notes=ocp.args.JsonRestore())
    with _checkpointer() as checkpointer:
        restored = checkpointer.restore(path.resolve(), items)
    if _checksum(restored["state"]) != restored["notes"]["checksum"]:
        raise ValueError("its arrays do not match their checksum")
    arrays, notes = restored["state"], restored["notes"]
    if notes["format"] == 1:
        arrays, notes["episodes"] = _numbered({_renamed(name): arrays[name] for name in arrays})
    return arrays, notes


def restore(
    directory: Path, template: Any, fresh: Callable[[], Any], warn: Callable[[str], None]
) -> tuple[int, Any, dict[str, Any]] | None:
    """Iteration, state and notes of the newest readable checkpoint, or None if there is none.

    Episodes that an environment of another layout stored begin again, from the `fresh` state.
    """
    wanted = sorted(name for name in leaf_names(template) if name.startswith(EPISODES))
    damaged: list[tuple[Path, str]] = []
    for iteration in saved_iterations(directory):
        path = directory / str(iteration)
        try:
            arrays, notes = read(path)
            if notes["episodes"] == _layout(wanted):
                arrays |= {name: arrays[f"episodes.{n}"] for n, name in enumerate(wanted)}
            else:
                warn("the environment keeps other state than it did, so its episodes begin again")
                arrays |= {k: v for k, v in to_arrays(fresh()).items() if k in wanted}
            state = from_arrays(arrays, template)
        # Orbax wraps some read errors in a bare Exception.
        except Exception as error:
            damaged.append((path, _first_line(error)))
            continue
        for bad, reason in damaged:
            warn(f"checkpoint {bad} is damaged ({reason}); resuming from the one before it")
            shutil.rmtree(bad.with_suffix(".damaged"), ignore_errors=True)
            bad.rename(bad.with_suffix(".damaged"))
        return iteration, state, notes
    if damaged:
        raise InputError(
            f"no checkpoint in {directory} can be read ({damaged[0][1]}); "
            "move that folder away to train from the start"
        )
    return None


def discard(directory: Path) -> None:
    """Remove every checkpoint, and nothing else."""
    with contextlib.suppress(OSError):
        _remove(directory, rf"{_LEFTOVER}|\d+\.damaged")
        _keep_newest(directory, 0)
        directory.rmdir()


def _keep_newest(directory: Path, count: int) -> None:
    for old in saved_iterations(directory)[count:]:
        # Renamed first, so that a kill part-way leaves nothing that looks like a checkpoint.
        shutil.rmtree((directory / str(old)).rename(directory / f"{old}.old"))


def _remove(directory: Path, pattern: str) -> None:
    for path in directory.glob("*"):
        if re.fullmatch(pattern, path.name) and path.is_dir():
            shutil.rmtree(path)


def _numbered(arrays: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], int]:
    """The arrays under their stored names, and a mark of the names that numbers replace."""
    names = sorted(name for name in arrays if name.startswith(EPISODES))
    stored = {name: f"episodes.{number}" for number, name in enumerate(names)}
    return {stored.get(name, name): array for name, array in arrays.items()}, _layout(names)


def _layout(names: list[str]) -> int:
    return zlib.crc32(" ".join(names).encode())


def _renamed(name: str) -> str:
    """From format 1."""
    part, dot, rest = name.partition(".")
    name = ("training", "selection")[int(part)] + dot + rest
    return name.replace(f"{EPISODES}state.design.", f"{EPISODES}state.view.")


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    """Orbax does not notice every changed byte."""
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return total


@contextlib.contextmanager
def _checkpointer() -> Generator[Any]:
    import orbax.checkpoint as ocp

    usual = sys.unraisablehook

    def quieter(failure: Any) -> None:
        if str(failure.exc_value) != "Event loop is closed":
            usual(failure)

    # After one array fails, each one still in flight would print a traceback, at any later time.
    # So the filter is lifted only on success.
    sys.unraisablehook = quieter
    with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
        yield checkpointer
    sys.unraisablehook = usual


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
