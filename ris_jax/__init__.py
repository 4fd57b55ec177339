"""Reinforcement learning and solvers for reconfigurable intelligent surfaces.

The calls of `ris_jax.api` are available here. They load on first use, so that
``import ris_jax.physics`` brings in JAX alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ris_jax.api import (
        InputError,
        Result,
        Sweep,
        evaluate,
        explain,
        gather,
        load_result,
        sample,
        solve,
        train,
        train_grid,
        write_report,
    )

__all__ = [
    "InputError",
    "Result",
    "Sweep",
    "evaluate",
    "explain",
    "gather",
    "load_result",
    "sample",
    "solve",
    "train",
    "train_grid",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ris_jax' has no attribute {name!r}")
    return getattr(importlib.import_module("ris_jax.api"), name)
