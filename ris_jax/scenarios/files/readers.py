"""One or more files as one set of named arrays."""

import contextlib
import math
import struct
import zipfile
import zlib
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io

from ris_jax.fields import InputError
from ris_jax.scenarios.files.formats import SUFFIXES, variables_of
from ris_jax.scenarios.files.variables import NUMBERS, STRUCT, Variable, find, names_beside

MAX_VALUES = 2**31
"""In one variable; 100,000 default mmWave draws hold a ninth of that."""
READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    NotImplementedError,
    RecursionError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
    scipy.io.matlab.MatReadError,
)


class DataFile(NamedTuple):
    """An open file."""

    path: Path
    variables: dict[str, Variable]
    matlab: bool
    """Whether trailing axes of length 1 may have been dropped."""


class Found(NamedTuple):
    """A variable under the name that found it."""

    file: DataFile
    name: str
    variable: Variable

    def read(self) -> np.ndarray:
        """Its values, in the axis order that its author saw."""
        with _reading(self.file.path):
            return self.variable.read()


class Data(NamedTuple):
    """Open files. Where several have a name, ``STEM.NAME`` picks one."""

    files: list[DataFile]

    def __str__(self) -> str:
        return ", ".join(str(file.path) for file in self.files)

    def matches(self, name: str) -> list[Found]:
        """Every variable of this name."""
        found = []
        for file in self.files:
            with _reading(file.path):
                variable = find(file.variables, name) or find(file.variables, _within(file, name))
            found += [Found(file, name, variable)] if variable else []
        return found

    def names(self, beside: Sequence[str] = ()) -> list[str]:
        """Of the files' own variables, and of those that share a struct with one in `beside`."""
        names = []
        for file in self.files:
            with _reading(file.path):
                for name in ("", *beside):
                    names += names_beside(file.variables, _within(file, name))
        return list(dict.fromkeys(names))

    def numbers(self, field: str, name: str) -> Found:
        """The array of numbers that `field` names, or an error that says what is there instead."""
        if not (matches := self.matches(name)):
            raise InputError(
                f"{field}: {self} has no variable {name!r}; it holds {self._held(name)}"
            )
        if len(matches) > 1:
            options = " or ".join(f"{one.file.path.stem}.{name}" for one in matches)
            raise InputError(f"{field}: several files have a {name}; write {options}")
        found = matches[0]
        path, (shape, kind, *_) = found.file.path, found.variable
        if kind != NUMBERS:
            inside = f"; name one of {self._held(name + '.', False)}" if kind == STRUCT else ""
            raise InputError(f"{path}: {name} holds {kind}, not an array of numbers{inside}")
        if not 0 < math.prod(shape) <= MAX_VALUES:
            raise InputError(
                f"{path}: {name} has shape {list(shape)}, and a variable must hold from 1 to "
                f"{MAX_VALUES:,} values"
            )
        return found

    def _held(self, near: str, everything: bool = True) -> str:
        described = []
        for name in self.names([near]):
            if everything or name.startswith(near):
                own = [file.variables[name] for file in self.files if name in file.variables]
                for shape, kind, *_ in own or [one.variable for one in self.matches(name)]:
                    described.append(f"{name} {list(shape) if kind == NUMBERS else f'({kind})'}")
        return ", ".join(described) or "nothing"


@contextlib.contextmanager
def open_data(field: str, paths: Sequence[Path]) -> Generator[Data]:
    """The files that `field` names."""
    with contextlib.ExitStack() as stack:
        files = []
        for path in paths:
            require_file(field, path)
            with _reading(path):
                files.append(DataFile(path, *variables_of(path, stack)))
        yield Data(files)


def require_file(field: str, path: Path) -> None:
    """Refuse a path that is not a file of a known kind."""
    if not path.is_file():
        raise InputError(f"{field}: there is no file {path}")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{field}: {path} must end in one of {', '.join(SUFFIXES)}")


def _within(file: DataFile, name: str) -> str:
    first = name.partition(".")[0]
    return name if first in file.variables else name.removeprefix(f"{file.path.stem}.")


@contextlib.contextmanager
def _reading(path: Path) -> Generator[None]:
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except READ_ERRORS as error:
        raise InputError(
            f"cannot read {path}; it is truncated, damaged or not a {path.suffix} file ({error})"
        ) from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory; split it into smaller files") from None
