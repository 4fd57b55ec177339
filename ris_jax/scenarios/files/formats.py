"""The variables of NumPy, MATLAB and HDF5 files. Nothing here ever unpickles."""

import contextlib
import functools
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.io
import scipy.sparse

from ris_jax.fields import InputError
from ris_jax.scenarios.files.variables import CELL, NUMBERS, STRUCT, Variable

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5")
MATLAB_KINDS = {"double": NUMBERS, "single": NUMBERS, "logical": NUMBERS, "char": "text"}
MATLAB_KINDS |= {f"{sign}int{bits}": NUMBERS for sign in ("", "u") for bits in (8, 16, 32, 64)}
SPARSE, OBJECT = "a sparse matrix (save full() of it)", "a MATLAB string or other object"
HDF5_SIGNATURE = b"\x89HDF"


def variables_of(path: Path, stack: contextlib.ExitStack) -> tuple[dict[str, Variable], bool]:
    """The file's variables, readable while `stack` is open, and whether MATLAB's rules hold."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return {path.stem: _npy(lambda: path.open("rb"))}, False
    if suffix == ".npz":
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        return {one[:-4]: _npy(functools.partial(archive.open, one)) for one in members}, False
    with path.open("rb") as file:
        head = file.read(128)
    if head.startswith((b"# Created by Octave", b"# name:", b"Octave-1-")):
        raise InputError(f"{path} is in Octave's own format; write it with save -v7")
    matlab = suffix == ".mat" or head.startswith(b"MATLAB")
    plain_hdf5 = not matlab or head.startswith(HDF5_SIGNATURE)
    if plain_hdf5 or scipy.io.matlab.matfile_version(path)[0] == 2:
        return _hdf5_members(stack.enter_context(_open_hdf5(path)), matlab), matlab
    return _mat_v5(path), True


def _npy(opened: Callable[[], IO[bytes]]) -> Variable:
    def read() -> np.ndarray:
        with opened() as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with opened() as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = header(file)
    other = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype} values"
    return Variable(shape, NUMBERS if dtype.kind in "biufc" else other, read)


def _mat_v5(path: Path) -> dict[str, Variable]:
    def describe(name: str, shape: tuple[int, ...], kind: str) -> Variable:
        def load() -> Variable:
            return _loaded(scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name])

        # A header does not say whether a logical array is sparse.
        if kind == "logical":
            return load()
        if kind in ("struct", "cell"):
            alone = kind == "struct" and np.prod(shape) == 1
            return Variable(
                shape, STRUCT if alone else CELL, functools.cache(lambda: load().read())
            )
        other = SPARSE if kind == "sparse" else OBJECT
        return Variable(shape, MATLAB_KINDS.get(kind, other), lambda: load().read())

    def listed(name: str, alone: IO[bytes]) -> tuple[str, tuple[int, ...], str]:
        try:
            return scipy.io.whosmat(alone)[0]
        except TypeError:
            return name, (), "opaque"

    entries: list[tuple[str, tuple[int, ...], str]]
    try:
        entries = scipy.io.whosmat(path)
    # An object has no shape, and SciPy then lists nothing at all.
    except TypeError:
        with path.open("rb") as file:
            entries = [listed(*one) for one in scipy.io.matlab.varmats_from_mat(file)]
    return {entry[0]: describe(*entry) for entry in entries if not entry[0].startswith("__")}


def _loaded(value: Any) -> Variable:
    """What `scipy.io.loadmat` gave."""
    if type(value) not in (np.ndarray, np.void):
        return Variable((), SPARSE if scipy.sparse.issparse(value) else OBJECT, list)
    if (names := value.dtype.names) and value.size == 1:
        record = np.ravel(value)[0]
        return Variable((), STRUCT, lambda: {name: _loaded(record[name]) for name in names})
    if value.dtype.hasobject:
        return Variable(value.shape, CELL, lambda: [_loaded(one) for one in value.flat])
    return Variable(value.shape, NUMBERS if value.dtype.kind in "biufc" else "text", lambda: value)


def _open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError:
        raise InputError(
            f"{path} is an HDF5 file and needs h5py, which has no build for Python 3.15 yet; "
            "use Python 3.14, or save the file with -v7 or as .npz"
        ) from None
    return h5py.File(path, "r")


def _hdf5_members(group: Any, matlab: bool) -> dict[str, Variable]:
    nodes = {name: node for name, node in group.items() if node is not None}
    return {name: _hdf5(node, matlab) for name, node in nodes.items() if not name.startswith("#")}


def _hdf5(node: Any, matlab: bool) -> Variable:
    def stored(values: np.ndarray) -> np.ndarray:
        """MATLAB writes its axes in reverse."""
        return np.asarray(values).T if matlab else np.asarray(values)

    def read() -> np.ndarray:
        if node.dtype.names is None:
            return stored(node[()])
        part = np.promote_types(node.dtype["real"], np.float32)
        pairs = np.asarray(node.astype([("real", part), ("imag", part)])[()])
        return stored(pairs.view(np.promote_types(part, np.complex64)))

    def cells() -> list[Variable]:
        return [_hdf5(node.file[one], matlab) for one in stored(node[()]).flat]

    if "MATLAB_sparse" in node.attrs:
        return Variable((), SPARSE, list)
    if not hasattr(node, "shape"):
        return Variable((), STRUCT, lambda: _hdf5_members(node, matlab))
    if node.attrs.get("MATLAB_empty"):
        return Variable((0,), NUMBERS, list)
    shape = tuple(node.shape or ())[:: -1 if matlab else 1]
    if (node.dtype.metadata or {}).get("ref"):
        return Variable(shape, CELL, cells)
    if node.dtype.kind not in "biufc" and set(node.dtype.names or ()) != {"real", "imag"}:
        return Variable(shape, f"{node.dtype} values", list)
    kind = np.bytes_(node.attrs.get("MATLAB_class", "double")).decode()
    return Variable(shape, MATLAB_KINDS.get(kind, OBJECT), read)
