"""Refusing what cannot fit in memory, before any of it is allocated."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

import jax

from ris_jax.fields import InputError

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def tree_bytes(tree: object) -> int:
    """The memory that arrays of these shapes take."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def host_bytes() -> int:
    """The machine's memory, or the least limit of a container or job that this process is in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one hierarchy, and names no controller.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for level in (own := Path(group.lstrip("/")), *own.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int((CGROUPS / controllers / level / name).read_text()))
    return min(limits)


def require_room(needed_bytes: int, subject: str, remedy: str, devices: int = 0) -> None:
    """Raise `InputError` unless the bytes fit the host and so many accelerators.

    Saving copies them to the host, so where they live there already they may take half of it.
    """
    # Accelerators report their limit; the CPU backend reports nothing.
    limit = devices * (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    room, where = min((limit, "the accelerators have"), (host_bytes(), "a save on the host has"))
    if not limit:
        room, where = host_bytes() // 2, "there is"
    if needed_bytes > room:
        raise InputError(
            f"{subject} {needed_bytes / 2**30:.1f} GiB, and {where} room for "
            f"{room / 2**30:.1f}; {remedy}"
        )


def release_freed() -> None:
    """Hand back what compiling or saving has freed. glibc keeps it for the thread that used it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
