"""An output folder: it holds one experiment, has one writer, and never shows half a file."""

import contextlib
import csv
import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy

from ris_jax.fields import InputError

FORMAT = 1
CONFIG, RESULT, SOLUTION, POLICY = "config.json", "result.json", "solution.npz", "policy.npz"
SCORES = "scores.npz"
CURVE, CHECKPOINTS, CHANNELS = "learning_curve", "checkpoints", "channels.npz"
JOB, ERROR = "job.txt", "error.txt"
GRID = "grid"
"""The command of a folder that holds a grid's checkpoints, and its points as subfolders."""
MAT_VARIABLE_BYTES = 2**31


def default_folder(command: str, config: Mapping[str, Any]) -> Path:
    """A folder under ``outputs`` named after the config, so that a repeated command resumes."""
    identity = json.dumps({**config, "steps": None}, sort_keys=True)
    names = [part["name"] for part in (config["scenario"], config["agent"]) if part]
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return Path("outputs", command, safe_name("-".join([*names, digest])))


def safe_name(text: str) -> str:
    """`text` as one folder name. Different texts get different names."""
    name = re.sub(r"[^\w=,.+-]+|^\.+", "_", text)
    if name == text and len(name.encode()) <= 200:
        return name
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"{name.encode()[:180].decode(errors='ignore')}-{digest}"


def make_folder(folder: Path) -> None:
    """Create `folder` and its parents, where they do not exist."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def claimed(folder: Path, command: str, config: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for this experiment. Refuses one that is busy or holds another."""
    make_folder(folder)
    with _writing(folder):
        lock = (folder / ".lock").open("w")
    with lock:
        try:
            # The system drops the lock when the process dies, however it dies.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"out: another process is writing to {folder}") from None
        _refuse_another_experiment(folder, command, json.loads(json.dumps(config)))
        write_json(folder / CONFIG, {"format": FORMAT, "command": command, "config": config})
        (folder / ERROR).unlink(missing_ok=True)
        try:
            yield
        except Exception as error:
            note_failure(folder, error)
            raise


def note_failure(folder: Path, error: Exception) -> None:
    """Leave the reason in the folder for ``report``, unless the disk is what failed."""
    with contextlib.suppress(OSError):
        (folder / ERROR).write_text(f"{error}\n", encoding="utf-8")


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    with _writing(path):
        try:
            with partial.open(mode, **options) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Strict JSON, with null for any number that is not finite."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    write_text(path, json.dumps(strict, indent=2))


def write_text(path: Path, text: str) -> None:
    """`text` and a final newline."""
    with replacing(path, "w", encoding="utf-8") as file:
        file.write(f"{text}\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A header and plain comma-separated rows, as pgfplots and pandas read them."""
    with replacing(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)


def write_plain_csv(stem: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """A picture's numbers as ``stem.csv``. pgfplots reads no quoting, so text gets none to need."""
    plain = str.maketrans({",": ";", '"': "'"})

    def clean(cell: Any) -> Any:
        return cell.translate(plain) if isinstance(cell, str) else cell

    write_csv(stem.with_suffix(".csv"), [{k: clean(v) for k, v in row.items()} for row in rows])


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    """Plain arrays, uncompressed."""
    with replacing(path) as file:
        np.savez(file, **arrays)


def write_mat(path: Path, arrays: Mapping[str, Any]) -> None:
    """The same arrays for MATLAB, in its version 5 format."""
    for name, array in arrays.items():
        if array.nbytes >= MAT_VARIABLE_BYTES:
            raise InputError(
                f"mat: {name} is past MATLAB's limit of 2 GiB a variable; ask for fewer samples"
            )
    with replacing(path) as file:
        scipy.io.savemat(file, arrays)


def read_json(path: Path) -> dict[str, Any]:
    """One of this project's JSON files, of a format that this version knows."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(value, dict) or "config" not in value or "format" not in value:
        raise InputError(f"{path} was not written by ris-jax")
    if value["format"] != FORMAT:
        raise InputError(f"{path} has format {value['format']}; upgrade ris-jax to read it")
    return value


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def _refuse_another_experiment(folder: Path, command: str, config: Mapping[str, Any]) -> None:
    if not (folder / CONFIG).exists():
        for name in (RESULT, SOLUTION, SCORES, POLICY, CHECKPOINTS, CHANNELS):
            if (folder / name).exists():
                raise InputError(f"out: {folder} already holds a {name}; choose another folder")
        return
    saved = read_json(folder / CONFIG)
    if saved["command"] != command:
        raise InputError(f"out: {folder} holds a {saved['command']} run; choose another folder")
    old, new = dotted(saved["config"]), dotted(config)
    # A field that the saved run lacks was added by a later version.
    changed = [name for name in old if name != "steps" and old[name] != new.get(name)]
    if changed:
        changes = "; ".join(f"{name} was {old[name]}, now {new.get(name)}" for name in changed[:3])
        raise InputError(f"out: {folder} holds another config ({changes}); choose another folder")


def dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested config as one level, under names such as ``scenario.users``."""
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping)
        flat.update(dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat
