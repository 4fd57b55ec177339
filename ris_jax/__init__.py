"""Reinforcement learning and solvers for reconfigurable intelligent surfaces.

Each command is a call here. They load on first use, so that ``import ris_jax.physics`` brings in
JAX alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ris_jax.api import (
        InputError,
        Result,
        Sweep,
        evaluate,
        gather,
        load_policy,
        load_result,
        sample,
        solve,
        train,
        train_grid,
        write_report,
    )
    from ris_jax.cores import use_all_cores
    from ris_jax.figures.building import figure
    from ris_jax.report.explain import explain
    from ris_jax.report.pattern import pattern

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Result",
    "Sweep",
    "evaluate",
    "explain",
    "figure",
    "gather",
    "load_policy",
    "load_result",
    "pattern",
    "sample",
    "solve",
    "train",
    "train_grid",
    "use_all_cores",
    "write_report",
]
_OUTSIDE_API = {
    "explain": "report.explain",
    "figure": "figures.building",
    "pattern": "report.pattern",
    "use_all_cores": "cores",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ris_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ris_jax.{_OUTSIDE_API.get(name, 'api')}"), name)
