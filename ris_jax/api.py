"""What the command does, as Python calls that need no Hydra.

`scenario` and `agent` take a name, a dict of fields (with ``name`` to pick one), or an object.
Other keywords are the command's top-level fields, such as ``bits``, ``seed`` and ``samples``.
The plotting modules are imported on use, because matplotlib would delay every start.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments import checkpoints, policies, training
from ris_jax.experiments import folder as files
from ris_jax.experiments.config import Choice, Experiment, configure, reconfigure
from ris_jax.experiments.contenders import contenders
from ris_jax.experiments.evaluation import channel_arrays, check_exportable, compare
from ris_jax.experiments.population import grid_points
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.results import summarise, write_scores, write_solutions
from ris_jax.fields import Config, InputError
from ris_jax.report.sweep import Sweep, gather
from ris_jax.report.table import format_table

type Folder = str | Path


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """A finished run's folder and its ``result.json``. It prints as the table."""

    folder: Path
    summary: dict[str, Any]

    @property
    def methods(self) -> dict[str, dict[str, Any]]:
        """Each method's ``mean``, ``ci95``, ``seconds_per_sample`` and more."""
        return self.summary["methods"]

    def solution(self) -> dict[str, np.ndarray]:
        """The arrays of ``solution.npz``."""
        return self._arrays(files.SOLUTION)

    def scores(self) -> dict[str, np.ndarray]:
        """The arrays of ``scores.npz``: ``NAME_metric`` for each seed and draw."""
        return self._arrays(files.SCORES)

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        if not (self.folder / name).is_file():
            raise InputError(f"{self.folder} has no {name}; evaluate or solve writes one")
        with np.load(self.folder / name, allow_pickle=False) as arrays:
            return dict(arrays)

    def __repr__(self) -> str:
        return format_table(self.summary)


class _Outputs(Config):
    """What a call writes and shows besides its result. None of it changes that result."""

    mat: bool = False
    lean: bool = False
    quiet: bool = False

    @property
    def progress(self) -> Progress:
        return Progress(self.quiet)


def load_result(folder: Folder) -> Result:
    """The result that `train`, `solve` or `evaluate` left in `folder`."""
    return Result(Path(folder), files.read_json(Path(folder) / files.RESULT))


def solve(
    scenario: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    lean: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Run a scenario's baselines on its test draws. With `mat`, also write ``solution.mat``."""
    outputs = _Outputs(mat=mat, lean=lean, quiet=quiet)
    experiment = configure(scenario, learns=False, **settings)
    config = experiment.to_json()
    folder = _folder(out, "solve", config)
    with files.claimed(folder, "solve", config):
        return _finish(folder, _test(experiment, None, folder, outputs), mat)


def train(
    scenario: Choice = None,
    agent: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    lean: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Train an agent, then score it beside the baselines on draws that it has never seen.

    The same call with the same `out` resumes, and a larger ``steps`` continues. A `lean` run
    draws no plots and keeps no checkpoint once it is finished.
    """
    outputs = _Outputs(mat=mat, lean=lean, quiet=quiet)
    experiment = configure(scenario, agent, **settings)
    config = experiment.to_json()
    folder = _folder(out, "train", config)
    training.check_trainable([experiment], folder)
    with files.claimed(folder, "train", config):
        return _train_together({folder: experiment}, folder, outputs)[0]


def train_grid(
    grid: Mapping[str, Sequence[float]],
    scenario: Choice = None,
    agent: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    lean: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> list[Result]:
    """`train` at every combination of real-valued fields, all in one compiled program.

    `grid` is like ``{"agent.learning_rate": [1e-3, 3e-3], "scenario.power_dbm": [20, 30]}``. Each
    point becomes a run of its own under `out`; the last field runs fastest in the list.
    """
    outputs = _Outputs(mat=mat, lean=lean, quiet=quiet)
    base = configure(scenario, agent, **settings)
    named = grid_points(base, grid)
    config = base.to_json() | {"grid": list(named)}
    folder = _folder(out, files.GRID, config)
    points = {folder / files.safe_name(name): point for name, point in named.items()}
    training.check_trainable(list(points.values()), folder)
    with files.claimed(folder, files.GRID, config):
        return _train_together(points, folder, outputs)


def evaluate(
    run: Folder | None = None,
    scenario: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    lean: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Score a saved policy beside the baselines, changing only the fields given."""
    outputs = _Outputs(mat=mat, lean=lean, quiet=quiet)
    if run is None:
        raise InputError("evaluate needs run=DIR, the out folder of a training run")
    run = Path(run).expanduser()
    saved = policies.saved_config(run)
    experiment = reconfigure(saved, scenario, **settings)
    weights = policies.load_policy(run, experiment)
    config = experiment.to_json() | {"run": str(run.resolve())}
    folder = _folder(out, "evaluate", config)
    with files.claimed(folder, "evaluate", config):
        caveats = experiment.scenario.caveats(saved["scenario"])
        for caveat in caveats:
            outputs.progress.warn(caveat)
        summary = _test(experiment, weights, folder, outputs)
        return _finish(folder, summary | {"config": config, "caveats": caveats}, mat)


def sample(
    scenario: Choice = None, *, out: Folder | None = None, mat: bool = False, **settings: Any
) -> Path:
    """Write the draws that `solve` scores with the same seed, and return ``channels.npz``."""
    outputs = _Outputs(mat=mat)
    experiment = configure(scenario, learns=False, **settings)
    config, count = experiment.to_json(), experiment.sample_count
    check_exportable(experiment.scenario, count)
    folder = _folder(out, "sample", config)
    with files.claimed(folder, "sample", config):
        arrays = channel_arrays(experiment.scenario, experiment.test_key, count)
        path = folder / files.CHANNELS
        files.write_npz(path, arrays)
        if outputs.mat:
            files.write_mat(path.with_suffix(".mat"), arrays)
        return path


def write_report(runs: Folder | None = None, *, out: Folder | None = None) -> Sweep:
    """`gather` the runs under a folder, and write its tables and plots into `out`."""
    if runs is None:
        raise InputError("report needs runs=DIR, a folder with runs in it")
    from ris_jax.report.sweep_files import write_sweep

    sweep = gather(runs)
    folder = Path(runs, "report").expanduser() if out is None else Path(out).expanduser()
    write_sweep(sweep, folder)
    return dataclasses.replace(sweep, folder=folder)


def _folder(out: Folder | None, command: str, config: dict[str, Any]) -> Path:
    return files.default_folder(command, config) if out is None else Path(out).expanduser()


def _train_together(
    points: Mapping[Path, Experiment], folder: Path, outputs: _Outputs
) -> list[Result]:
    """Train with checkpoints in `folder`, which is claimed, and finish each point in its own."""
    (_, agent, settings), progress = next(iter(points.values())), outputs.progress
    assert agent
    if all(is_finished(own, settings.steps) and (own / files.POLICY).exists() for own in points):
        progress.say(f"{folder} is already finished")
        return [_with_mat(load_result(own), outputs.mat) for own in points]
    progress.say(f"training {agent.name} for {settings.steps:,} steps in {folder}")
    outcomes, results = training.fit(list(points.values()), folder, progress, outputs.lean), []
    for (own, point), trained in zip(points.items(), outcomes, strict=True):
        claim = files.claimed(own, "train", point.to_json())
        with contextlib.nullcontext() if own == folder else claim:
            policies.save_policy(own, trained.weights)
            files.write_csv(own / f"{files.CURVE}.csv", trained.curve)
            summary = _test(point, trained.weights, own, outputs)
            summary["training"] = {"seconds": trained.seconds, "selected_steps": trained.steps}
            if not outputs.lean:
                from ris_jax.report.learning_curve import plot_learning_curve

                plot_learning_curve(own / files.CURVE, trained.curve, summary)
            results.append(_finish(own, summary, outputs.mat))
    if outputs.lean:
        checkpoints.discard(folder / files.CHECKPOINTS)
    return results


def is_finished(folder: Path, steps: int) -> bool:
    """Whether `folder` has the result of a run of this length."""
    complete = (folder / files.RESULT).exists()
    return complete and load_result(folder).summary["config"]["steps"] == steps


def _test(experiment: Experiment, weights: Any, folder: Path, outputs: _Outputs) -> dict[str, Any]:
    scenario, count, progress = experiment.scenario, experiment.sample_count, outputs.progress
    methods = contenders(experiment, weights)
    progress.say(f"scoring {', '.join(methods)} on {count:,} test draw{'s' * (count != 1)}")
    with progress.bar("scoring", count) as show:
        outcomes = compare(scenario, methods, experiment.test_key, count, show)
    write_solutions(folder, scenario, outcomes)
    write_scores(folder, outcomes)
    if not outputs.lean:
        from ris_jax.report.scenario_plots import plot_solutions

        plot_solutions(scenario, outcomes, folder)
    return summarise(experiment, outcomes)


def _finish(folder: Path, summary: dict[str, Any], mat: bool) -> Result:
    # A folder with this file is complete.
    files.write_json(folder / files.RESULT, summary)
    return _with_mat(load_result(folder), mat)


def _with_mat(result: Result, mat: bool) -> Result:
    path = (result.folder / files.SOLUTION).with_suffix(".mat")
    # One from a shorter run must not outlive the solution that it copies.
    if mat or path.exists():
        files.write_mat(path, result.solution())
    return result
