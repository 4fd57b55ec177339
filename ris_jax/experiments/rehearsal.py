"""Compiling what scoring will need on a core that training leaves idle."""

import contextlib
import threading
from collections.abc import Iterator

import jax

from ris_jax.cores import core_count, on_cpu
from ris_jax.experiments.compiling import waiting_threads
from ris_jax.experiments.evaluation import chunks, design
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.methods import table_rows
from ris_jax.scenarios.base import WithPrior


@contextlib.contextmanager
def rehearsing(experiment: Experiment, members: int) -> Iterator[None]:
    """While so many `members` train. JAX keeps the programs, and scoring compiles any others."""
    over = threading.Event()
    if core_count() <= (min(members, jax.local_device_count()) if on_cpu() else 1):
        yield
        return
    with waiting_threads() as threads:
        rehearsal = threads.submit(rehearse, experiment, over)
        try:
            yield
        finally:
            over.set()
        # Scoring meets any error again, and by then the training is saved.
        rehearsal.exception()


def rehearse(experiment: Experiment, over: threading.Event) -> None:
    """Compile the baselines until `over` is set. Validation has compiled the policy."""
    scenario, _, settings = experiment
    # Tuning a baseline would take the devices from training.
    methods = scenario.methods()
    plain = [name for name in experiment.baselines if not isinstance(methods[name], WithPrior)]
    if not plain:
        return
    rows = table_rows(experiment._replace(settings=settings.replace(methods=plain, designs=None)))
    _, chunk = next(chunks(scenario, experiment.test_key, experiment.sample_count))
    for row in reversed(rows.values()):
        if over.is_set():
            return
        design.compiled(row.ways[0], scenario, chunk)
