"""Splitting a batch of seeds or draws over the visible devices, which then never communicate."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "batch"


def padded_rows(count: int) -> np.ndarray:
    """``arange(count)``, with the last row repeated until all devices in use have equally many."""
    each = -(-count // jax.local_device_count())
    return np.minimum(np.arange(-(-count // each) * each), count - 1)


def across_devices(function: Callable[[Any], Any], batch: Any) -> Any:
    """``function(batch)``, with each device taking some rows. Rows must be independent."""
    mesh, rows = _mesh(len(jax.tree.leaves(batch)[0])), PartitionSpec(AXIS)
    if mesh.size == 1:
        return function(batch)
    return jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)(batch)


def spread(batch: Any) -> Any:
    """`batch` with each row on the device where `across_devices` uses it."""
    return _place(batch, len(jax.tree.leaves(batch)[0]), PartitionSpec(AXIS))


def replicate(tree: Any, rows: int) -> Any:
    """`tree` on every device that a batch of so many rows uses."""
    return _place(tree, rows, PartitionSpec())


def _place(tree: Any, rows: int, spec: PartitionSpec) -> Any:
    mesh = _mesh(rows)
    return jax.device_put(tree, NamedSharding(mesh, spec) if mesh.size > 1 else None)


def _mesh(rows: int) -> Mesh:
    devices = jax.local_devices()
    used = max(count for count in range(1, len(devices) + 1) if rows % count == 0)
    return Mesh(np.array(devices[:used]), (AXIS,))
