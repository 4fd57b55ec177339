"""An output folder: it holds one experiment, has one writer, and never shows half a file."""

import contextlib
import csv
import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.io

from ris_jax.fields import InputError

FORMAT = 1
CONFIG, RESULT, SOLUTION, POLICY = "config.json", "result.json", "solution.npz", "policy.npz"
CURVE, CHECKPOINTS, CHANNELS = "learning_curve", "checkpoints", "channels.npz"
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


@contextlib.contextmanager
def claimed(folder: Path, command: str, config: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for this experiment. Refuses one that is busy or holds another."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    except OSError as error:
        raise InputError(f"out: cannot write to {folder}: {error.strerror}") from None
    with lock:
        try:
            # The system drops the lock when the process dies, however it dies.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"out: another process is writing to {folder}") from None
        _refuse_another_experiment(folder, command, json.loads(json.dumps(config)))
        write_json(folder / CONFIG, {"format": FORMAT, "command": command, "config": config})
        yield


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Strict JSON, with null for any number that is not finite."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    with replacing(path, "w", encoding="utf-8") as file:
        json.dump(strict, file, indent=2)
        file.write("\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A header and plain comma-separated rows, as pgfplots and pandas read them."""
    with replacing(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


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


def _refuse_another_experiment(folder: Path, command: str, config: Mapping[str, Any]) -> None:
    if not (folder / CONFIG).exists():
        for name in (RESULT, SOLUTION, POLICY, CHECKPOINTS, CHANNELS):
            if (folder / name).exists():
                raise InputError(f"out: {folder} already holds a {name}; choose another folder")
        return
    saved = read_json(folder / CONFIG)
    if saved["command"] != command:
        raise InputError(f"out: {folder} holds a {saved['command']} run; choose another folder")
    old, new = _dotted(saved["config"]), _dotted(config)
    # A field that the saved run lacks was added by a later version.
    changed = [name for name in old if name != "steps" and old[name] != new.get(name)]
    if changed:
        changes = "; ".join(f"{name} was {old[name]}, now {new.get(name)}" for name in changed[:3])
        raise InputError(f"out: {folder} holds another config ({changes}); choose another folder")


def _dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping)
        flat.update(_dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat
