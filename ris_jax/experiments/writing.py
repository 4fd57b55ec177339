"""Writing files whole, and never over one that this project did not write.

Each folder lists the digests of the files written into it, in ``.written``.
"""

import contextlib
import csv
import fcntl
import hashlib
import json
import os
import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy

from ris_jax.fields import InputError

LEDGER = ".written"
MAT_VARIABLE_BYTES = 2**31


def safe_name(text: str) -> str:
    """`text` as one folder name. Different texts get different names."""
    name = re.sub(r"[^\w=,.+-]+|^\.+", "_", text)
    if name == text and len(name.encode()) <= 200:
        return name
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"{name.encode()[:180].decode(errors='ignore')}-{digest}"


def make_folder(folder: Path) -> None:
    """Create `folder` and its parents, where they do not exist."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def locked(path: Path, wait: bool = False) -> Generator[None]:
    """Hold a lock that ends with the process. Raises `BlockingIOError` if another has it."""
    make_folder(path.parent)
    with writing(path.parent):
        file = path.open("a")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError as error:
            raise InputError(
                f"cannot lock {path} ({error.strerror}); choose an out on a file system that "
                "supports flock, which Lustre does only when mounted with that option"
            ) from None
        yield


def is_ours(path: Path) -> bool:
    """Whether `path` is a file just as this project wrote it."""
    listed = {digest for digest, name in _entries(path.parent) if name == path.name}
    return bool(listed) and path.is_file() and _digest(path) in listed


def require_free(folder: Path, patterns: Iterable[str]) -> None:
    """Refuse, before any work, a folder in which one of these names is someone else's."""
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            _require_replaceable(path)


def adopt(paths: Iterable[Path]) -> None:
    """Count these as ours: files that a release without the list is known to have written."""
    for path in paths:
        if path.is_file() and not is_ours(path):
            with writing(path.parent):
                _enter(path, _digest(path))


def remove_ours(folder: Path, pattern: str = "*", keep: Iterable[str] = ()) -> None:
    """Delete the matching files that this project wrote."""
    for name in {name for _, name in _entries(folder)} - set(keep):
        if Path(name).match(pattern) and is_ours(folder / name):
            with writing(folder / name):
                (folder / name).unlink()


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Generator[IO[Any]]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        _require_replaceable(path)
        try:
            with partial.open(mode, **options) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            # Listed first, so that no kill leaves a file of ours that looks like another's.
            _enter(path, _digest(partial))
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


@contextlib.contextmanager
def writing(path: Path) -> Generator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def _require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not is_ours(path):
        raise InputError(
            f"out: {path.parent} already holds a {path.name} that ris-jax did not write, or that "
            "was changed since; move it away, or choose another folder"
        )


def _entries(folder: Path) -> list[list[str]]:
    if not (folder / LEDGER).is_file():
        return []
    lines = (folder / LEDGER).read_text(encoding="utf-8", errors="replace").splitlines()
    return [line.split(" ", 1) for line in lines if " " in line and "/" not in line]


def _enter(path: Path, digest: str) -> None:
    if [digest, path.name] not in _entries(path.parent):
        with (path.parent / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{digest} {path.name}\n")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
