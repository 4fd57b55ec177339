"""Writing channel files in each of the forms that people have."""

import itertools

import h5py
import numpy as np
import scipy.io

from tests import oracle

NAMES = ("direct", "bs_ris", "ris_user")
LEVELS = {"name": "file", "power_dbm": 30, "noise_dbm": 30}
_NUMBERS = itertools.count()


def links(draws=8, sizes=(3, 2, 4, 2), seed=0):
    drawn = oracle.channels(np.random.default_rng(seed), *sizes, (draws,))
    return dict(zip(NAMES, drawn, strict=True))


def as_matlab_stores_it(value):
    """Dicts are structs, and lists are cell arrays."""
    if isinstance(value, dict):
        return {name: as_matlab_stores_it(part) for name, part in value.items()}
    if isinstance(value, list):
        cells = np.empty((1, len(value)), object)
        for index, part in enumerate(value):
            cells[0, index] = as_matlab_stores_it(part)
        return cells
    shape = list(np.atleast_2d(value).shape)
    while len(shape) > 2 and shape[-1] == 1:
        shape.pop()
    return np.reshape(value, shape)


def _write_v73(group, name, value):
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, part in value.items():
            _write_v73(node, field, part)
    elif value.dtype == object:
        hidden = group.file.require_group("#refs#")
        refs = [[_write_v73(hidden, str(next(_NUMBERS)), one).ref] for one in value.flat]
        node, kind = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype), "cell"
    else:
        stored, part = np.ascontiguousarray(value.T), value.real.dtype
        stored = (
            stored.view([("real", part), ("imag", part)]) if np.iscomplexobj(stored) else stored
        )
        node, kind = group.create_dataset(name, data=stored), "single" if part == "f4" else "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in as_matlab_stores_it(arrays).items():
            _write_v73(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v5(path, arrays):
    scipy.io.savemat(path, as_matlab_stores_it(arrays), do_compression=True)


def save_h5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


FORMS = {
    "a.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "v5 ü.mat": save_v5,
    "v73.MAT": save_v73,
    "plain.h5": save_h5,
}
MATLAB_FORMS = list(FORMS)[1:3]


def saved(folder, arrays, form="a.npz", **fields):
    FORMS.get(form, FORMS["a.npz"])(folder / form, arrays)
    return LEVELS | {"path": folder / form} | fields
