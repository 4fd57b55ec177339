"""The numeric variables of ``.npz`` and ``.mat`` files. Nothing here ever unpickles."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io

from ris_jax.fields import InputError

MAX_VALUES = 2**31
"""In one variable; 100,000 default mmWave draws hold a ninth of that."""
MATLAB_NUMBERS = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
    scipy.io.matlab.MatReadError,
)


class Variable(NamedTuple):
    """What a file says of a variable before its values are read."""

    shape: tuple[int, ...]
    kind: str
    """"numbers", or what it holds instead."""
    read: Callable[[], np.ndarray]


class DataFile(NamedTuple):
    """An open file."""

    path: Path
    variables: dict[str, Variable]

    def shape(self, field: str, name: str) -> tuple[int, ...]:
        """The shape of a variable that `field` names, once it is known to be usable."""
        if name not in self.variables:
            held = ", ".join(f"{key} {list(value.shape)}" for key, value in self.variables.items())
            raise InputError(
                f"{field}: {self.path} has no variable {name!r}; it holds {held or 'nothing'}"
            )
        shape, kind, _ = self.variables[name]
        if kind != "numbers":
            raise InputError(f"{self.path}: {name} holds {kind}, not an array of numbers")
        if not 0 < math.prod(shape) <= MAX_VALUES:
            raise InputError(
                f"{self.path}: {name} has shape {list(shape)}, and a variable must hold from 1 to "
                f"{MAX_VALUES:,} values"
            )
        return shape

    def read(self, field: str, name: str) -> np.ndarray:
        """The values of a variable, in the axis order that its author saw."""
        self.shape(field, name)
        return self.variables[name].read()


@contextlib.contextmanager
def open_data(path: Path) -> Iterator[DataFile]:
    """The file at `path`. A read that fails inside the block becomes an `InputError`."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"scenario.path: there is no file {path}")
    if suffix not in (".npz", ".mat"):
        raise InputError(f"scenario.path: {path} must end in .npz or .mat")
    try:
        with contextlib.ExitStack() as stack:
            if suffix == ".npz":
                variables = _npz(stack.enter_context(zipfile.ZipFile(path)))
            elif scipy.io.matlab.matfile_version(path)[0] == 2:
                variables = _mat_hdf5(stack.enter_context(_open_hdf5(path)))
            else:
                variables = _mat_v5(path)
            yield DataFile(path, variables)
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError(
            f"cannot read {path}; it is truncated, damaged or not a {suffix} file ({error})"
        ) from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory; split it into smaller files") from None


def _npz(archive: zipfile.ZipFile) -> dict[str, Variable]:
    def describe(member: str) -> Variable:
        def read() -> np.ndarray:
            with archive.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        with archive.open(member) as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            header = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = header(file)
        other = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype} values"
        return Variable(shape, "numbers" if dtype.kind in "biufc" else other, read)

    members = [member for member in archive.namelist() if member.endswith(".npy")]
    return {member.removesuffix(".npy"): describe(member) for member in members}


def _mat_v5(path: Path) -> dict[str, Variable]:
    def describe(name: str, shape: tuple[int, ...], kind: str) -> Variable:
        return Variable(
            shape,
            "numbers" if kind in MATLAB_NUMBERS else f"a MATLAB {kind}",
            lambda: scipy.io.loadmat(path, variable_names=[name])[name],
        )

    return {entry[0]: describe(*entry) for entry in scipy.io.whosmat(path)}


def _open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError:
        raise InputError(
            f"{path} is an HDF5 file and needs h5py, which has no build for Python 3.15 yet; "
            "use Python 3.14, or save the file with -v7 or as .npz"
        ) from None
    return h5py.File(path, "r")


def _mat_hdf5(file: Any) -> dict[str, Variable]:
    def describe(node: Any) -> Variable:
        def read() -> np.ndarray:
            if node.dtype.names is None:
                return node[()].T
            part = np.promote_types(node.dtype["real"], np.float32)
            pairs = node.astype([("real", part), ("imag", part)])[()]
            return pairs.view(np.promote_types(part, np.complex64)).T

        kind = np.bytes_(node.attrs.get("MATLAB_class", "double")).decode()
        if not hasattr(node, "dtype"):
            return Variable((), "a struct or a sparse matrix", read)
        numeric = node.dtype.kind in "biufc" or set(node.dtype.names or ()) == {"real", "imag"}
        # MATLAB writes its axes in reverse, and an empty array as the list of its sizes.
        shape = tuple(node[()].tolist()) if node.attrs.get("MATLAB_empty") else node.shape[::-1]
        usable = numeric and kind in MATLAB_NUMBERS
        return Variable(shape, "numbers" if usable else f"a MATLAB {kind}", read)

    return {name: describe(node) for name, node in file.items() if not name.startswith("#")}
