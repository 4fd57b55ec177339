"""Carrying out a plan in its folder: training, scoring, and writing what comes of them.

The plotting modules are imported on use, because matplotlib would delay every start.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, Self, override

import jax

from ris_jax.agents.base import Weights
from ris_jax.experiments import checkpoints, loop, policies, writing
from ris_jax.experiments import folder as files
from ris_jax.experiments.comparison import Outcome, Tally, compare
from ris_jax.experiments.config import Choice, configure
from ris_jax.experiments.evaluation import channel_arrays, check_exportable
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.methods import check_scorable, table_rows
from ris_jax.experiments.plans import Plan
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.results import summarise, write_scores, write_solutions
from ris_jax.experiments.signals import HeldSignals
from ris_jax.experiments.watching import check_tensorboard, watching
from ris_jax.fields import Config, InputError, checked
from ris_jax.report.result import Result, load_result
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.uav import Uav

CURVE_PLOTS: tuple[str, ...] = (
    f"{files.CURVE}.png",
    f"{files.CURVE}.pdf",
    f"{files.CURVE}_test.csv",
)
CURVE_PLOTS += (f"{files.LOG}.png", f"{files.LOG}.pdf")


class Outputs(Config):
    """Where a call writes, and what it shows besides its result. None of it changes that result."""

    out: str | None = None
    mat: bool = False
    lean: bool = False
    quiet: bool = False
    overwrite: bool = False
    tensorboard: bool = False
    callback: Callable | None = None

    @override
    def check(self) -> None:
        if self.tensorboard:
            check_tensorboard()

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> Self:
        """Remove these fields from `keywords`, and check them."""
        return cls(**{name: keywords.pop(name) for name in cls.defaults() if name in keywords})

    def folder(self, plan: Plan) -> Path:
        """`out`, or by default the run's own under ``outputs``."""
        if self.out is None:
            return files.Shelf(Path("outputs", plan.command)).place(plan)
        return Path(self.out).expanduser()

    def names(self, plan: Plan) -> list[str]:
        """Patterns of the files that scoring this plan writes."""
        if plan.command not in ("train", files.GRID) and (self.tensorboard or self.callback):
            raise InputError("tensorboard and callback apply only to train")
        names = [files.RESULT, files.SOLUTION, files.SCORES, *["solution.mat"] * self.mat]
        if plan.command == "train":
            names += [
                files.POLICY,
                files.SEEN,
                f"{files.CURVE}.csv",
                f"{files.LOG}.csv",
                *CURVE_PLOTS * (not self.lean),
            ]
        flies = isinstance(plan.experiment.scenario, Uav)
        pictures = *files.FLIGHT_FILES * flies, *files.TRACK_FILES * _moves(plan)
        return [*names, *pictures * (not self.lean)]


def planned(
    command: str, scenario: Choice = None, run: str | Path | None = None, **settings: Any
) -> Plan:
    """What ``train``, ``solve``, ``sample`` or ``evaluate`` would do with these fields."""
    if run is None:
        if command == "evaluate":
            raise InputError("evaluate needs run=DIR, the out folder of a training run")
        return Plan(command, configure(scenario, learns=command == "train", **settings))
    run = Path(checked("run", run, str)).expanduser().resolve()
    if command == "train":
        return Plan(command, policies.continued(run, scenario=scenario, **settings))
    if command != "evaluate":
        raise InputError(f"run does not apply to {command}")
    experiment, caveats = policies.reconfigure(run, scenario, **settings)
    return Plan(command, experiment, caveats, run=str(run))


def solve(plan: Plan, outputs: Outputs) -> Result:
    """Score the baselines, and for ``evaluate`` the saved policy beside them."""
    weights, extra, progress = None, {}, Progress(outputs.quiet)
    if run := plan.config.get("run"):
        weights, saved = (
            policies.load_weights(Path(run), plan.experiment),
            policies.saved_run(Path(run)),
        )
        trained = {"config": saved["config"], "inputs": saved.get("inputs", {})}
        extra = {"caveats": plan.caveats, "trained": trained}
    check_scorable(plan.experiment)
    folder = outputs.folder(plan)
    with files.claimed(folder, plan, outputs.names(plan), outputs.overwrite):
        for caveat in plan.caveats:
            progress.warn(caveat)
        outcomes = _scored(plan, weights, folder, progress)
        with _replacing_result(folder):
            return _finish(plan, outcomes, folder, outputs, extra)


def sample(plan: Plan, outputs: Outputs) -> Path:
    """Write the test draws."""
    experiment = plan.experiment
    check_exportable(experiment.scenario, experiment.sample_count)
    folder, names = outputs.folder(plan), [files.CHANNELS, *["channels.mat"] * outputs.mat]
    with files.claimed(folder, plan, names, outputs.overwrite):
        arrays = channel_arrays(experiment.scenario, experiment.test_key, experiment.sample_count)
        writing.write_npz(path := folder / files.CHANNELS, arrays)
        if outputs.mat:
            writing.write_mat(path.with_suffix(".mat"), arrays)
        return path


def train(
    plan: Plan, outputs: Outputs, grid: Mapping[str, Experiment] | None = None
) -> list[Result]:
    """Train the plan, or the points of a `grid` together, each in a subfolder of its name."""
    folder, progress = outputs.folder(plan), Progress(outputs.quiet)
    points = {folder / writing.safe_name(k): Plan("train", v) for k, v in (grid or {}).items()}
    experiments = list((grid or {"": plan.experiment}).values())
    loop.check_trainable(experiments)
    check_scorable(experiments[0])
    agent, steps = plan.experiment.agent, plan.experiment.settings.steps
    assert agent

    def claim(own: Path, point: Plan) -> contextlib.AbstractContextManager[None]:
        names = outputs.names(point) if point.command == "train" else ()
        return files.claimed(own, point, names, outputs.overwrite)

    with claim(folder, plan):
        # Every point is checked before any is trained; holding them all would run out of files.
        for own, point in points.items():
            with claim(own, point):
                pass
        points = points or {folder: plan}
        if all(
            files.stored_steps(own) == steps and (own / files.POLICY).exists() for own in points
        ):
            progress.say(f"{folder} is already finished")
            return [_with_mat(load_result(own), outputs.mat) for own in points]
        progress.say(f"training {agent.name} for {steps:,} steps in {folder}")
        named, results = dict(zip(grid or [""], points, strict=True)), []
        with watching(named, outputs.callback, outputs.tensorboard) as watch:
            fitted = loop.fit(experiments, folder, progress, watch, outputs.lean)
        for (own, point), trained in zip(points.items(), fitted, strict=True):
            with contextlib.nullcontext() if own == folder else claim(own, point):
                results.append(_finish_training(point, trained, own, outputs, progress))
        if outputs.lean:
            checkpoints.discard(folder / files.CHECKPOINTS)
        return results


def _finish_training(
    plan: Plan, trained: loop.Fitted, folder: Path, outputs: Outputs, progress: Progress
) -> Result:
    outcomes = _scored(plan, trained.weights, folder, progress)
    with _replacing_result(folder):
        policies.save_policy(folder, plan.experiment.scenario, trained.weights)
        extra = {"training": {"seconds": trained.seconds, "selected_steps": trained.steps}}
        return _finish(plan, outcomes, folder, outputs, extra, trained)


def _scored(
    plan: Plan, weights: Weights | None, folder: Path, progress: Progress
) -> dict[str, Outcome]:
    experiment, count = plan.experiment, plan.experiment.sample_count
    rows = table_rows(experiment, weights)
    tag = hashlib.sha256(json.dumps([plan.fields, plan.inputs, count]).encode())
    for leaf in jax.tree.leaves(jax.device_get(weights)):
        tag.update(leaf.tobytes())
    tally = Tally(rows, folder / files.SCORING, tag.hexdigest()[:16])
    resumed = f", resuming at draw {tally.saved:,}" * (tally.saved > 0)
    progress.say(f"scoring {', '.join(rows)} on {count:,} test draw{'s' * (count != 1)}{resumed}")
    with progress.bar("scoring", count) as show:
        return compare(experiment.scenario, rows, experiment.test_key, count, show, tally)


@contextlib.contextmanager
def _replacing_result(folder: Path) -> Generator[None]:
    """No file of an earlier result stays beside the new one, and no signal comes between them."""
    with HeldSignals():
        # The policy goes first, since it is the result that says how long it trained.
        for pattern in (
            files.POLICY,
            files.RESULT,
            *CURVE_PLOTS,
            *files.FLIGHT_FILES,
            *files.TRACK_FILES,
        ):
            writing.remove_ours(folder, pattern)
        yield
        with contextlib.suppress(OSError):
            writing.remove_ours(folder / files.SCORING)
            (folder / files.SCORING / writing.LEDGER).unlink()
            (folder / files.SCORING).rmdir()


def _finish(
    plan: Plan,
    outcomes: Mapping[str, Outcome],
    folder: Path,
    outputs: Outputs,
    extra: Mapping[str, Any],
    trained: loop.Fitted | None = None,
) -> Result:
    scenario = plan.experiment.scenario
    write_solutions(folder, scenario, outcomes)
    write_scores(folder, outcomes)
    summary = summarise(plan.experiment, outcomes) | {
        "config": plan.config,
        "inputs": plan.inputs,
        **extra,
    }
    if not outputs.lean and isinstance(scenario, Uav):
        from ris_jax.report.flights import plot_flights

        flights = {name: scenario.export(outcome.solutions) for name, outcome in outcomes.items()}
        first = next(iter(outcomes.values())).solutions.phase_seed[0]
        plot_flights(folder / "flight", scenario.laid_out(jax.random.key(first)), flights)
    if not outputs.lean and isinstance(scenario, Downlink) and scenario.frames:
        from ris_jax.report.tracks import plot_tracks

        plot_tracks(folder, scenario, outcomes)
    if not outputs.lean and trained:
        from ris_jax.report.learning_curve import plot_learning_curve, plot_training

        plot_learning_curve(folder / files.CURVE, trained.curve, summary)
        plot_training(folder / files.LOG, trained.log)
    # A folder with this file is complete.
    writing.write_json(folder / files.RESULT, summary)
    return _with_mat(load_result(folder), outputs.mat)


def _moves(plan: Plan) -> bool:
    return bool(plan.config["scenario"].get("frames"))


def _with_mat(result: Result, mat: bool) -> Result:
    path = (result.folder / files.SOLUTION).with_suffix(".mat")
    # One from a shorter run must not outlive the solution that it copies.
    if mat or writing.is_ours(path):
        writing.write_mat(path, result.solution())
    return result
