"""Pytrees as flat dicts of named NumPy arrays, the form in which they are stored."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    """Each leaf under its dotted path, with keys as their raw words."""
    return {
        _name(path): np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
        if leaf.size
    }


def leaf_names(tree: Any) -> list[str]:
    """The names that `to_arrays` would give."""
    return [_name(path) for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size]


def from_arrays[Tree](arrays: Mapping[str, np.ndarray], template: Tree) -> Tree:
    """The inverse of `to_arrays`. Raises `ValueError` where the arrays do not fit `template`."""

    def rebuild(path: Any, wanted: Any) -> Any:
        name = _name(path)
        if not wanted.size:
            return np.zeros(wanted.shape, wanted.dtype)
        if name not in arrays:
            raise ValueError(f"{name} is missing")
        stored: Any = arrays[name]
        leaf = jax.random.wrap_key_data(stored) if _is_key(wanted) else stored.astype(wanted.dtype)
        if leaf.shape != wanted.shape:
            raise ValueError(f"{name} has shape {leaf.shape} and not {wanted.shape}")
        return leaf

    return jax.tree.map_with_path(rebuild, template)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
