"""Summarising outcomes, and the files ``result.json``, ``solution.npz`` and ``scores.npz``."""

import functools
import importlib
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ris_jax.experiments.comparison import Outcome
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.folder import SCORES, SOLUTION
from ris_jax.experiments.formats import FORMAT
from ris_jax.experiments.statistics import interval, paired_ratio
from ris_jax.experiments.writing import write_npz
from ris_jax.scenarios.base import Scenario

LOGARITHMIC = ("dB", "dBm")
"""Units in which a ratio means nothing."""
LIBRARIES = ("ris_jax", "jax", "jaxlib", "flax", "optax", "numpy")


def rivals(kinds: Mapping[str, str]) -> list[str]:
    """Those among which the best solver is sought. A reference counts only for lack of one."""
    counted = ("rule", "solver" if "solver" in kinds.values() else "reference")
    return [name for name, kind in kinds.items() if kind in counted]


def summarise(experiment: Experiment, outcomes: Mapping[str, Outcome]) -> dict[str, Any]:
    """The content of ``result.json``."""
    scenario = experiment.scenario
    metric, *others = scenario.metrics
    reference = next((name for name in scenario.references if name in outcomes), None)
    solvers = rivals({name: outcome.kind for name, outcome in outcomes.items()})
    means = {name: outcomes[name].scores[metric.name].mean() for name in solvers}
    best = (max if metric.higher_is_better else min)(means, key=means.__getitem__, default=None)
    methods = {}
    for name, outcome in outcomes.items():
        values = outcome.scores[metric.name]
        estimate = functools.partial(_estimate, values.size)
        entry = {"kind": outcome.kind, **estimate(interval(values))}
        entry["seconds_per_sample"] = outcome.seconds_per_sample
        # A scenario that has violations among its metrics replaces this count below.
        entry["violations"] = int(np.any(outcome.scores.get("violations", [[0]]), 0).sum())
        if outcome.settings:
            entry["settings"] = dict(outcome.settings)
        if outcome.kind == "agent":
            entry["per_seed"] = values.mean(1, dtype=np.float64).tolist()
        if reference:
            base = outcomes[reference].scores[metric.name]
            if (
                np.isfinite([values.mean(), base.mean()]).all()
                and base.mean() > 0
                and metric.unit not in LOGARITHMIC
            ):
                entry["share"] = estimate(paired_ratio(values, base))
        if best and np.isfinite([means[best], values.mean()]).all():
            entry["difference"] = estimate(interval(values - outcomes[best].scores[metric.name]))
        for other in others:
            entry[other.name] = estimate(interval(outcome.scores[other.name]))
        methods[name] = entry | scenario.details(outcome.solutions)
    device = jax.local_devices()[0]
    return {
        "format": FORMAT,
        "metric": metric.name,
        "unit": metric.unit,
        "higher_is_better": metric.higher_is_better,
        "other_metrics": {other.name: other.unit for other in others},
        "samples": values.shape[1],
        "refine": experiment.settings.refine,
        "share_of": reference,
        "best_solver": best,
        "methods": methods,
        **scenario.record(values.shape[1]),
        "versions": {"python": platform.python_version()}
        | {name.replace("_", "-"): importlib.import_module(name).__version__ for name in LIBRARIES},
        "device": {"platform": device.platform, "kind": device.device_kind},
        "config": experiment.to_json(),
    }


def write_solutions(folder: Path, scenario: Scenario, outcomes: Mapping[str, Outcome]) -> None:
    """Every method's solutions in physical units, as ``NAME_array``."""
    arrays = {
        f"{name}_{part}": array
        for name, outcome in outcomes.items()
        for part, array in scenario.export(outcome.solutions).items()
    }
    write_npz(folder / SOLUTION, arrays)


def write_scores(folder: Path, outcomes: Mapping[str, Outcome]) -> None:
    """Every method's metrics as ``NAME_metric`` ``[seeds, draws]``, to pair runs with."""
    arrays = {
        f"{name}_{metric}": values
        for name, outcome in outcomes.items()
        for metric, values in outcome.scores.items()
    }
    write_npz(folder / SCORES, arrays)


def _estimate(count: int, limits: tuple[float, float, float]) -> dict[str, Any]:
    """One value says nothing of its spread."""
    mean, low, high = limits
    return {"mean": mean, "ci95": [low, high] if count > 1 else [None, None]}
