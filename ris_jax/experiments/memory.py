"""Refusing what cannot fit in memory, before any of it is allocated."""

import os
from typing import Any

import jax

from ris_jax.fields import InputError


def tree_bytes(tree: Any) -> int:
    """The memory that arrays of these shapes take."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def require_room(needed_bytes: int, subject: str, remedy: str, devices: int = 0) -> None:
    """Raise `InputError` unless the bytes fit so many accelerators, or half of the host's memory.

    Half, because saving makes a copy. With no `devices` the arrays stay on the host.
    """
    # Accelerators report their limit; the CPU backend reports nothing.
    limit = devices * (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    room = limit or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if needed_bytes > room:
        raise InputError(
            f"{subject} {needed_bytes / 2**30:.1f} GiB, and there is room for "
            f"{room / 2**30:.1f}; {remedy}"
        )
