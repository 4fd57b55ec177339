"""Refusing a training state that cannot fit, before any of it is allocated."""

import os
from typing import Any

import jax

from ris_jax.fields import InputError


def require_room(state_shapes: Any) -> None:
    """Raise `InputError` unless the state and one copy, made when saving, fit the device."""
    needed = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state_shapes))
    device = jax.local_devices()[0]
    # Accelerators report their limit; the CPU backend reports nothing.
    limit = (device.memory_stats() or {}).get("bytes_limit")
    room = limit or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if needed > room:
        raise InputError(
            f"the training state needs {needed / 2**30:.1f} GiB and {device.platform} has room for "
            f"{room / 2**30:.1f}; lower agent.replay_size, agent.environments, agent.hidden or seeds"
        )
