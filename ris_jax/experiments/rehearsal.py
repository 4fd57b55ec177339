"""Compiling what follows training on a core that training leaves idle."""

import contextlib
import threading
from collections.abc import Callable, Generator

import jax
import numpy as np

from ris_jax.agents.base import Weights
from ris_jax.compiling import waiting_threads
from ris_jax.cores import core_count, on_cpu
from ris_jax.experiments.evaluation import chunks, design
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.methods import table_rows
from ris_jax.scenarios.base import WithPrior


@contextlib.contextmanager
def rehearsing(
    experiment: Experiment, members: int, compile_finish: Callable[[], jax.stages.Compiled]
) -> Generator[None]:
    """While so many `members` train. JAX keeps the programs, and scoring compiles any others."""
    over = threading.Event()
    if core_count() <= (min(members, jax.local_device_count()) if on_cpu() else 1):
        yield
        return
    with waiting_threads() as threads:
        rehearsal = threads.submit(lambda: rehearse(experiment, compile_finish().out_info, over))
        try:
            yield
        finally:
            over.set()
        # Scoring meets any error again, and by then the training is saved.
        rehearsal.exception()


def rehearse(experiment: Experiment, shapes: Weights, over: threading.Event) -> None:
    """Compile the baselines and each way to act with such stacked weights, until `over` is set."""
    scenario, _, settings = experiment
    # Tuning a baseline would take the devices from training.
    methods = scenario.methods()
    plain = [name for name in experiment.baselines if not isinstance(methods[name], WithPrior)]
    rows = table_rows(
        experiment._replace(settings=settings.replace(methods=plain, designs=None)),
        jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape[1:]), leaf.dtype), shapes),
    )
    _, chunk = next(chunks(scenario, experiment.test_key, experiment.sample_count))
    for row in reversed(rows.values()):
        if over.is_set():
            return
        design.compiled(row.ways[0], scenario, chunk)
