"""The one host loop: it trains in chunks, and between them validates, reports and saves."""

import contextlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ris_jax.agents.base import Noted, Weights
from ris_jax.compiling import waiting_threads
from ris_jax.experiments import checkpoints, programs
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.folder import CHECKPOINTS
from ris_jax.experiments.memory import release_freed, require_room, tree_bytes
from ris_jax.experiments.population import member_count, population
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.rehearsal import rehearsing
from ris_jax.experiments.sharding import padded_rows, replicate, spread
from ris_jax.experiments.signals import HeldSignals
from ris_jax.experiments.statistics import interval
from ris_jax.experiments.validation import Selection, Validation
from ris_jax.fields import InputError

CHUNK_SECONDS = 1.0
LOGS_PER_VALIDATION, LOGGED_SEEDS = 5, 16
SAVE_SECONDS = 540.0
WORTH_SAVING_SECONDS = 60.0
"""A lean run that took longer saves at its end, in case its scoring is interrupted."""


class TrainingDivergedError(InputError):
    """A value became NaN or infinite. The checkpoints from before that are untouched."""


type Rows = list[dict[str, float]]
type Watch = Callable[[int, Sequence[Rows], Sequence[Rows]], None]
"""Told the step, and each point's learning curve and training log, whenever one has grown."""


class Fitted(NamedTuple):
    """Each seed's selected weights, stacked, and how they came about."""

    weights: Weights
    steps: list[int]
    """The step at which each seed's weights were selected."""
    curve: Rows
    log: Rows
    seconds: float


class _State(NamedTuple):
    """A checkpoint. Its names, and those of each agent's state, are part of the stored format."""

    training: Any
    selection: Selection


def last_iteration(experiment: Experiment) -> int:
    """The number of iterations that first reaches ``steps``."""
    assert experiment.agent
    return -(-experiment.settings.steps // experiment.agent.steps_per_iteration)


def check_trainable(points: Sequence[Experiment]) -> None:
    """Refuse, without compiling or writing, a run that cannot fit or would learn nothing."""
    agent, scenario, seeds, _ = members = population(points)
    settings, stride, last = (
        points[0].settings,
        agent.steps_per_iteration,
        last_iteration(points[0]),
    )
    if last >= 2**31 - 1:
        raise InputError(f"steps must be below {2**31 * stride}, not {settings.steps}")
    if last * stride < (least := agent.steps_to_learn):
        raise InputError(
            f"steps={settings.steps} would make no update: agent={agent.name} first learns at "
            f"step {least}; raise steps, or lower agent.warmup_steps"
        )
    draw = jax.eval_shape(lambda known: known.draw(jax.random.key(0)), scenario)
    draws = len(seeds) * scenario.draw_count(settings.validation_samples, "validation")
    require_room(
        tree_bytes(programs.initialise.jitted.eval_shape(*members)) + draws * tree_bytes(draw),
        "the training state, with its replay and validation draws, needs",
        "lower agent.replay_size, agent.environments, agent.hidden, validation_samples or seeds",
        devices=min(len(seeds), jax.local_device_count()),
    )


def fit(
    points: Sequence[Experiment], folder: Path, progress: Progress, watch: Watch, lean: bool = False
) -> list[Fitted]:
    """Train all `points` up to ``steps``, from the newest checkpoint in `folder` if it has one.

    A `lean` run saves only by the clock and on a signal.
    """
    run = _Run(points, folder, progress)
    stride, last = run.agent.steps_per_iteration, last_iteration(points[0])
    validate_every = max(points[0].settings.eval_every // stride, 1)
    save_every = max(last // 10, 1)
    log_every = max(validate_every // LOGS_PER_VALIDATION, 1)
    length = 1
    with contextlib.ExitStack() as stack:
        threads = stack.enter_context(waiting_threads())
        resumed, compiling = run.start(threads)
        if not resumed and not lean:
            run.save()
        watch(run.step, run.curves, run.logs)
        stack.enter_context(rehearsing(points[0], run.count, run.compile_finish))
        compiling.result()
        signals = stack.enter_context(HeldSignals())
        show = stack.enter_context(progress.bar("training", last * stride))
        while run.iteration < last:
            to_next = [every - run.iteration % every for every in (validate_every, save_every)]
            to_next.append(log_every - run.iteration % validate_every % log_every)
            count = min(length, last - run.iteration, *to_next)
            seconds = run.advance(count)
            # Short chunks keep signals answered; their lengths never change a result.
            length = int(np.clip(count * CHUNK_SECONDS / seconds, 1, 8 * length))
            if run.iteration % validate_every == 0:
                run.validate()
            if run.iteration % validate_every % log_every == 0:
                run.log()
                watch(run.step, run.curves, run.logs)
            show(run.step)
            due = not lean and (run.iteration % save_every == 0 or run.iteration == last)
            due |= run.iteration == last and run.seconds > WORTH_SAVING_SECONDS
            signalled = bool(signals.waiting)
            if due or signalled or time.monotonic() > run.saved_at + SAVE_SECONDS:
                run.save()
            if signalled:
                progress.warn(f"stopped and saved at step {run.step:,}; the same command resumes")
                signals.deliver()
                progress.warn("the launcher keeps this job running, so training goes on")
    # After the last save, so that a longer run passes through the same states as a single one.
    if run.iteration % validate_every:
        run.validate()
        if run.iteration % validate_every % log_every:
            run.log()
        watch(run.step, run.curves, run.logs)
    return run.finish()


class _Run:
    """What the loop carries from chunk to chunk."""

    def __init__(self, points: Sequence[Experiment], folder: Path, progress: Progress) -> None:
        self.points, self.count = points, member_count(points)
        agent, scenario, self.seeds, varied = population(points)
        # From here on no chunk moves anything from the host but its two bounds.
        self.agent, self.scenario = replicate((agent, scenario), len(self.seeds))
        self.device_seeds, self.varied = spread((self.seeds, varied))
        self.directory, self.progress = folder / CHECKPOINTS, progress
        self.iteration, self.seconds, self.saved_at = 0, 0.0, time.monotonic()
        self.curves: list[Rows] = [[] for _ in points]
        self.logs: list[Rows] = [[] for _ in points]
        self.no_notes = np.zeros((len(self.seeds), 2, len(agent.noted)), jnp.result_type(float))
        self.notes = spread(self.no_notes)

    def start(self, threads: Executor) -> tuple[bool, Future]:
        """Whether a checkpoint was there to start from, and the compiling of the chunks."""
        validation = threads.submit(Validation, self.points)
        members = self.agent, self.scenario, self.device_seeds, self.varied
        template = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((self.count, *leaf.shape[1:]), leaf.dtype),
            programs.initialise.jitted.eval_shape(*members),
        )

        def fresh() -> Any:
            return jax.tree.map(
                lambda leaf: leaf[: self.count], _State(*programs.initialise(*members))
            )

        saved = checkpoints.restore(self.directory, _State(*template), fresh, self.progress.warn)
        if saved is None:
            self.states, first = programs.initialise(*members)
            self.best = self._on_host(first)
        else:
            self._resume(*saved)
        self.validation = validation.result()
        compiling = threads.submit(programs.train_chunk.compiled, *self._chunk_arguments(0))
        if saved is None:
            self.validate()
        return saved is not None, compiling

    def _resume(self, iteration: int, state: _State, notes: dict[str, Any]) -> None:
        self.iteration = iteration
        self.states, self.best = self._on_devices(state.training), self._on_host(state.selection)
        self.curves, self.seconds = notes["curves"], notes["seconds"]
        self.logs = notes.get("logs", self.logs)
        if np.shape(sums := notes.get("sums", []))[1:] == self.no_notes.shape[1:]:
            self.notes = self._on_devices(np.array(sums, self.no_notes.dtype))
        self.progress.say(f"resuming at step {self.step:,}")

    @property
    def step(self) -> int:
        return self.iteration * self.agent.steps_per_iteration

    def advance(self, count: int) -> float:
        arguments, began = self._chunk_arguments(count), time.perf_counter()
        self.states, self.notes = jax.block_until_ready(programs.train_chunk(*arguments))
        seconds = time.perf_counter() - began
        self.iteration += count
        self.seconds += seconds
        return seconds

    def validate(self) -> None:
        self._require_finite()
        weights = self._on_host(jax.vmap(self.agent.weights)(self.states))
        now, scores = self.validation(weights, self.iteration)
        self.best, metric = self.best.with_better(now), self.points[0].scenario.metrics[0]
        for curve, values in zip(self.curves, self._by_point(scores), strict=True):
            mean, low, high = interval(values)
            low, high = (low, high) if values.size > 1 else (np.nan, np.nan)
            own = {f"seed_{s}": float(v.mean()) for s, v in zip(self.seeds, values, strict=False)}
            curve.append({"step": self.step, "mean": mean, "low": low, "high": high, **own})
        mean = float(np.mean([curve[-1]["mean"] for curve in self.curves]))
        self.progress.say(f"step {self.step:>12,}  validation {mean:.4g} {metric.unit}")

    def log(self) -> None:
        """A row for each seed, with the means since its last."""
        for log, own in zip(self.logs, self._by_point(self.notes), strict=True):
            for seed, (sums, counts) in zip(self.seeds[:LOGGED_SEEDS], own, strict=False):
                means = (sums / np.where(counts > 0, counts, np.nan)).tolist()
                named = dict(zip(self.agent.noted, means, strict=True))
                log.append({"step": self.step, "seed": int(seed), **named})
        self.notes = spread(self.no_notes)

    def save(self) -> None:
        self._require_finite()
        notes = {"curves": self.curves, "logs": self.logs, "seconds": self.seconds}
        notes["sums"] = np.asarray(self.notes)[: self.count].tolist()
        state = _State(self.states, self.best)
        checkpoints.save(self.directory, self.iteration, state, self.count, notes)
        release_freed()
        self.saved_at = time.monotonic()

    def compile_finish(self) -> jax.stages.Compiled:
        return programs.finish.compiled(*self._finish_arguments())

    def finish(self) -> list[Fitted]:
        leaves, layout = jax.tree.flatten(programs.finish(*self._finish_arguments()))
        by_point = zip(*map(self._by_point, leaves), strict=True)
        weights = [jax.tree.unflatten(layout, own) for own in by_point]
        steps = (
            self._by_point(self.best.iteration).astype(np.int64) * self.agent.steps_per_iteration
        )
        each = zip(weights, steps.tolist(), self.curves, self.logs, strict=True)
        return [Fitted(*point, self.seconds) for point in each]

    def _finish_arguments(self) -> tuple[Any, ...]:
        selected = self._on_devices(self.best.weights)
        return self.agent, self.scenario, selected, self.device_seeds, self.varied

    def _chunk_arguments(self, count: int) -> tuple[Any, ...]:
        bounds = np.int32(self.iteration), np.int32(self.iteration + count)
        going = Noted(self.states, self.notes)
        return self.agent, self.scenario, going, *replicate(bounds, len(self.seeds)), self.varied

    def _on_devices[Tree](self, members: Tree) -> Tree:
        """Padded to fill the devices, and spread over them."""
        rows = padded_rows(self.count)
        return spread(jax.tree.map(lambda leaf: leaf[rows], members))

    def _on_host[Tree](self, rows: Tree) -> Tree:
        """A copy without the padding, which outlasts the donation of the state."""
        return jax.tree.map(lambda leaf: np.array(leaf)[: self.count], rows)

    def _by_point(self, rows: Any) -> np.ndarray:
        """``[points, seeds, ...]`` on the host, without the padding."""
        shape = len(self.points), self.count // len(self.points), *rows.shape[1:]
        return np.asarray(rows)[: self.count].reshape(shape)

    def _require_finite(self) -> None:
        finite = programs.all_finite(self.states)
        if not finite.all():
            point = finite.argmin() // self.points[0].settings.seeds + 1
            where = f" of grid point {point}" * (len(self.points) > 1)
            raise TrainingDivergedError(
                f"training diverged: seed {self.seeds[finite.argmin()]}{where} has non-finite "
                f"values by step {self.step}. The last good checkpoint stays in {self.directory}; "
                "try a lower agent.learning_rate"
            )
