"""What the command does, as Python calls that need no Hydra.

`scenario` and `agent` take a name, a dict of fields (with ``name`` to pick one), or an object.
Other keywords are the command's top-level fields, such as ``bits``, ``seed`` and ``samples``.
"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments import folder as files
from ris_jax.experiments import policies, training
from ris_jax.experiments.config import Choice, Experiment, configure, reconfigure
from ris_jax.experiments.contenders import contenders
from ris_jax.experiments.evaluation import channel_arrays, check_exportable, compare
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.results import summarise, write_solutions
from ris_jax.fields import InputError, checked
from ris_jax.report.learning_curve import plot_learning_curve
from ris_jax.report.scenario_plots import plot_solutions
from ris_jax.report.table import format_table

Folder = str | Path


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
        with np.load(self.folder / files.SOLUTION, allow_pickle=False) as arrays:
            return dict(arrays)

    def __repr__(self) -> str:
        return format_table(self.summary)


def load_result(folder: Folder) -> Result:
    """The result that `train`, `solve` or `evaluate` left in `folder`."""
    return Result(Path(folder), files.read_json(Path(folder) / files.RESULT))


def solve(
    scenario: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Run a scenario's baselines on its test draws. With `mat`, also write ``solution.mat``."""
    mat = checked("mat", mat, bool)
    experiment = configure(scenario, learns=False, **settings)
    config = experiment.to_json()
    folder = _folder(out, "solve", config)
    with files.claimed(folder, "solve", config):
        return _finish(folder, _test(experiment, None, folder, Progress(quiet)), mat)


def train(
    scenario: Choice = None,
    agent: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Train an agent, then score it beside the baselines on draws that it has never seen.

    The same call with the same `out` resumes, and a larger ``steps`` continues.
    """
    mat = checked("mat", mat, bool)
    experiment = configure(scenario, agent, **settings)
    config, progress = experiment.to_json(), Progress(quiet)
    folder = _folder(out, "train", config)
    training.check_trainable(experiment, folder)
    with files.claimed(folder, "train", config):
        if (folder / files.RESULT).exists() and (folder / files.POLICY).exists():
            done = load_result(folder)
            if done.summary["config"]["steps"] == config["steps"]:
                progress.say(f"{folder} is already finished")
                return _with_mat(done, mat)
        progress.say(
            f"training {config['agent']['name']} for {config['steps']:,} steps in {folder}"
        )
        trained = training.fit(experiment, folder, progress)
        policies.save_policy(folder, trained.weights)
        files.write_csv(folder / f"{files.CURVE}.csv", trained.curve)
        summary = _test(experiment, trained.weights, folder, progress)
        summary["training"] = {"seconds": trained.seconds, "selected_steps": trained.selected_steps}
        plot_learning_curve(folder / files.CURVE, trained.curve, summary)
        return _finish(folder, summary, mat)


def evaluate(
    run: Folder | None = None,
    scenario: Choice = None,
    *,
    out: Folder | None = None,
    mat: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Score a saved policy beside the baselines, changing only the fields given."""
    mat = checked("mat", mat, bool)
    if run is None:
        raise InputError("evaluate needs run=DIR, the out folder of a training run")
    run, progress = Path(run).expanduser(), Progress(quiet)
    saved = policies.saved_config(run)
    experiment = reconfigure(saved, scenario, **settings)
    weights = policies.load_policy(run, experiment)
    config = experiment.to_json() | {"run": str(run.resolve())}
    folder = _folder(out, "evaluate", config)
    with files.claimed(folder, "evaluate", config):
        caveats = experiment.scenario.caveats(saved["scenario"])
        for caveat in caveats:
            progress.warn(caveat)
        summary = _test(experiment, weights, folder, progress)
        return _finish(folder, summary | {"config": config, "caveats": caveats}, mat)


def sample(
    scenario: Choice = None, *, out: Folder | None = None, mat: bool = False, **settings: Any
) -> Path:
    """Write the draws that `solve` scores with the same seed, and return ``channels.npz``."""
    mat = checked("mat", mat, bool)
    experiment = configure(scenario, learns=False, **settings)
    config, count = experiment.to_json(), experiment.sample_count
    check_exportable(experiment.scenario, count)
    folder = _folder(out, "sample", config)
    with files.claimed(folder, "sample", config):
        arrays = channel_arrays(experiment.scenario, experiment.test_key, count)
        path = folder / files.CHANNELS
        files.write_npz(path, arrays)
        if mat:
            files.write_mat(path.with_suffix(".mat"), arrays)
        return path


def _folder(out: Folder | None, command: str, config: dict[str, Any]) -> Path:
    return files.default_folder(command, config) if out is None else Path(out).expanduser()


def _test(experiment: Experiment, weights: Any, folder: Path, progress: Progress) -> dict[str, Any]:
    scenario, count = experiment.scenario, experiment.sample_count
    methods = contenders(experiment, weights)
    progress.say(f"scoring {', '.join(methods)} on {count:,} test draw{'s' * (count != 1)}")
    with progress.bar("scoring", count) as show:
        outcomes = compare(scenario, methods, experiment.test_key, count, show)
    write_solutions(folder, scenario, outcomes)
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
