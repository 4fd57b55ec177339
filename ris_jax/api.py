"""What the command does, as Python calls that need no Hydra.

`scenario`, `agent`, `surface` and `objective` take a name, a dict of fields (with ``name`` to pick
one), or an object. Other keywords are the command's top-level fields, such as ``bits``, ``seed``
and ``samples``, and those of `Outputs`: ``out``, ``mat``, ``lean``, ``quiet`` and ``overwrite``.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ris_jax import running
from ris_jax.experiments.config import Choice, configure
from ris_jax.experiments.deployment import load_policy
from ris_jax.experiments.folder import GRID
from ris_jax.experiments.plans import Plan
from ris_jax.experiments.population import grid_points
from ris_jax.fields import InputError
from ris_jax.report.cited import read_cited
from ris_jax.report.labels import Labels
from ris_jax.report.result import Result, load_result
from ris_jax.report.sweep import Sweep, gather
from ris_jax.running import Outputs

__all__ = ["InputError", "Result", "Sweep", "gather", "load_policy", "load_result"]
__all__ += ["evaluate", "sample", "solve", "train", "train_grid", "write_report"]

type Folder = str | Path


def solve(scenario: Choice = None, **settings: Any) -> Result:
    """Run a scenario's baselines on its test draws. With ``mat``, also write ``solution.mat``."""
    outputs = Outputs.taken_from(settings)
    return running.solve(running.planned("solve", scenario, **settings), outputs)


def train(scenario: Choice = None, agent: Choice = None, **settings: Any) -> Result:
    """Train an agent, then score it beside the baselines on draws that it has never seen.

    The same call with the same ``out`` resumes, and a larger ``steps`` continues. ``run=DIR`` does
    so with the config that is stored there. A ``lean`` run draws no plots and keeps no checkpoint
    once it is finished.
    """
    settings.setdefault("out", settings.get("run"))
    outputs = Outputs.taken_from(settings)
    return running.train(running.planned("train", scenario, agent=agent, **settings), outputs)[0]


def train_grid(
    grid: Mapping[str, Sequence[float]],
    scenario: Choice = None,
    agent: Choice = None,
    **settings: Any,
) -> list[Result]:
    """`train` at every combination of real-valued fields, all in one compiled program.

    `grid` is like ``{"agent.learning_rate": [1e-3, 3e-3], "scenario.power_dbm": [20, 30]}``. Each
    point becomes a run of its own under ``out``; the last field runs fastest in the list.
    """
    outputs = Outputs.taken_from(settings)
    base = configure(scenario, agent, **settings)
    points = grid_points(base, grid)
    return running.train(Plan(GRID, base, grid=list(points)), outputs, points)


def evaluate(run: Folder | None = None, scenario: Choice = None, **settings: Any) -> Result:
    """Score a saved policy beside the baselines, changing only the fields given."""
    outputs = Outputs.taken_from(settings)
    return running.solve(running.planned("evaluate", scenario, run, **settings), outputs)


def sample(scenario: Choice = None, **settings: Any) -> Path:
    """Write the draws that `solve` scores with the same seed, and return ``channels.npz``."""
    outputs = Outputs.taken_from(settings)
    return running.sample(running.planned("sample", scenario, **settings), outputs)


def write_report(
    runs: Folder | None = None,
    *,
    out: Folder | None = None,
    metric: str | None = None,
    methods: str | Sequence[str] | None = None,
    x: str | None = None,
    labels: Mapping[str, Any] | None = None,
    cited: str | None = None,
) -> Sweep:
    """`gather` the runs under a folder, and write its tables and plots into `out`.

    `x` picks one swept field to plot over, and `labels` gives names other text in those plots.
    `cited` names published values to mark in them.
    """
    if runs is None:
        raise InputError("report needs runs=DIR, a folder with runs in it")
    # Imported late, because matplotlib would delay every start.
    from ris_jax.report.sweep_files import write_sweep

    sweep = gather(runs, metric=metric, methods=methods)
    folder = Path(runs, "report").expanduser() if out is None else Path(out).expanduser()
    write_sweep(sweep, folder, x, Labels(labels), read_cited(cited, x) if cited else None)
    return dataclasses.replace(sweep, folder=folder)
