"""The one host loop: it trains in chunks, and between them validates, reports and saves."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ris_jax.agents.base import Agent
from ris_jax.experiments import checkpoints, trainer
from ris_jax.experiments.config import Experiment
from ris_jax.experiments.evaluation import load_chunk
from ris_jax.experiments.folder import CHECKPOINTS
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.experiments.memory import require_room, tree_bytes
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.statistics import interval
from ris_jax.fields import InputError

CHUNK_SECONDS = 1.0
SAVE_SECONDS = 540.0


class TrainingDivergedError(InputError):
    """A value became NaN or infinite. The checkpoints from before that are untouched."""


class TrainingStoppedError(InputError):
    """A signal ended the run after a checkpoint was saved."""


class Trained(NamedTuple):
    """Each seed's selected weights, stacked, and how they came about."""

    weights: Any
    selected_steps: list[int]
    curve: list[dict[str, float]]
    seconds: float


def seed_numbers(experiment: Experiment) -> np.ndarray:
    """The seeds of the agents that an experiment trains."""
    return np.arange(experiment.settings.seeds, dtype=np.uint32) + experiment.settings.seed


def last_iteration(experiment: Experiment) -> int:
    """The number of iterations that first reaches ``steps``."""
    assert experiment.agent
    return -(-experiment.settings.steps // experiment.agent.steps_per_iteration)


def check_trainable(experiment: Experiment, folder: Path) -> None:
    """Refuse, without compiling or writing, a run that cannot fit or is behind its folder."""
    scenario, agent, settings = experiment
    assert agent
    stride, last = agent.steps_per_iteration, last_iteration(experiment)
    if last >= 2**31 - 1:
        raise InputError(f"steps must be below {2**31 * stride}, not {settings.steps}")
    reached = max(checkpoints.saved_iterations(folder / CHECKPOINTS), default=0)
    if reached > last:
        raise InputError(
            f"steps: {folder} has already reached step {reached * stride}; "
            "ask for at least that, or choose another out"
        )
    state = jax.eval_shape(trainer.initialise, agent, scenario, seed_numbers(experiment))
    require_room(
        tree_bytes(state),
        "the training state, replay included, needs",
        "lower agent.replay_size, agent.environments, agent.hidden or seeds",
    )


def fit(experiment: Experiment, folder: Path, progress: Progress) -> Trained:
    """Train up to ``steps``, from the newest checkpoint in `folder` if there is one."""
    run = _Run(experiment, folder, progress)
    stride = run.agent.steps_per_iteration
    last = last_iteration(experiment)
    validate_every = max(experiment.settings.eval_every // stride, 1)
    save_every = max(last // 10, 1)
    run.start()
    length = 1
    with _stop_requests() as stop_requested, progress.bar("training", last * stride) as show:
        while run.iteration < last:
            to_next = [every - run.iteration % every for every in (validate_every, save_every)]
            count = min(length, last - run.iteration, *to_next)
            seconds = run.advance(count)
            # Short chunks keep signals answered; their lengths never change a result.
            length = int(np.clip(count * CHUNK_SECONDS / seconds, 1, 8 * length))
            if run.iteration % validate_every == 0:
                run.validate()
            show(run.step)
            due = run.iteration % save_every == 0 or time.monotonic() > run.saved_at + SAVE_SECONDS
            stopping = stop_requested.is_set()
            if due or stopping or run.iteration == last:
                run.save()
            if stopping:
                raise TrainingStoppedError(
                    f"stopped and saved at step {run.step:,}; repeat the command to resume"
                )
    # After the last save, so that a longer run passes through the same states as a single one.
    if run.iteration % validate_every:
        run.validate()
    weights = trainer.finish(run.agent, run.scenario, run.best.weights, run.seeds)
    steps = [iteration * stride for iteration in run.best.iteration.tolist()]
    return Trained(weights, steps, run.curve, run.seconds)


class _Run:
    """What the loop carries from chunk to chunk."""

    def __init__(self, experiment: Experiment, folder: Path, progress: Progress) -> None:
        assert isinstance(experiment.agent, Agent)
        self.agent, self.scenario = experiment.agent, experiment.scenario
        self.seeds = seed_numbers(experiment)
        self.validation_count = self.scenario.validation_count(
            experiment.settings.validation_samples
        )
        self.directory, self.progress = folder / CHECKPOINTS, progress
        self.iteration, self.seconds, self.saved_at = 0, 0.0, time.monotonic()
        self.curve: list[dict[str, float]] = []

    def start(self) -> None:
        template = jax.eval_shape(trainer.initialise, self.agent, self.scenario, self.seeds)
        indices = np.arange(self.validation_count)
        draws = [
            load_chunk(
                self.scenario.validation_problems, stream_key(seed, Stream.VALIDATION), indices
            )
            for seed in self.seeds
        ]
        self.draws = jax.jit(_stack)(draws)
        # From here on no chunk moves anything from the host but its two bounds.
        self.agent, self.scenario = jax.device_put((self.agent, self.scenario))
        saved = checkpoints.restore(self.directory, template, self.progress.warn)
        if saved is None:
            self.states, self.best = trainer.initialise(self.agent, self.scenario, self.seeds)
            self.validate()
            self.save()
            return
        self.iteration, state, notes = saved
        self.states, self.best = jax.tree.map(jnp.array, state)
        self.curve, self.seconds = notes["curve"], notes["seconds"]
        self.progress.say(f"resuming at step {self.step:,}")

    @property
    def step(self) -> int:
        return self.iteration * self.agent.steps_per_iteration

    def advance(self, count: int) -> float:
        bounds = np.int32(self.iteration), np.int32(self.iteration + count)
        began = time.perf_counter()
        self.states = jax.block_until_ready(
            trainer.train_chunk(self.agent, self.scenario, self.states, *bounds)
        )
        seconds = time.perf_counter() - began
        self.iteration += count
        self.seconds += seconds
        return seconds

    def validate(self) -> None:
        self._require_finite()
        self.best, scores = trainer.validate(
            self.agent, self.scenario, self.states, self.best, self.draws, np.int32(self.iteration)
        )
        metric = self.scenario.metrics[0]
        values = np.asarray(scores[metric.name])
        mean, low, high = interval(values)
        per_seed = {f"seed_{s}": float(v.mean()) for s, v in zip(self.seeds, values, strict=True)}
        self.curve.append({"step": self.step, "mean": mean, "low": low, "high": high, **per_seed})
        self.progress.say(f"step {self.step:>12,}  validation {mean:.4g} {metric.unit}")

    def save(self) -> None:
        self._require_finite()
        notes = {"curve": self.curve, "seconds": self.seconds}
        checkpoints.save(self.directory, self.iteration, (self.states, self.best), notes)
        self.saved_at = time.monotonic()

    def _require_finite(self) -> None:
        finite = np.asarray(trainer.all_finite(self.states))
        if not finite.all():
            raise TrainingDivergedError(
                f"training diverged: seed {self.seeds[~finite][0]} has non-finite values by step "
                f"{self.step}. The last good checkpoint stays in {self.directory}; "
                "try a lower agent.learning_rate"
            )


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that the loop can save before it ends."""
    requested = threading.Event()
    # Python delivers signals to the main thread alone.
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
