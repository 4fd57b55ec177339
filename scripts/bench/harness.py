"""Timing the sides of a comparison in turn, each in a process of its own."""

import functools
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Listener
from typing import Any, NamedTuple

from ris_jax.cores import core_count

ROUNDS = 5
ROUND_SECONDS = 0.25
HELD = ("ajax", "sbx")
"""The sides that run with the Python of ``$HELD_PEERS``, as they cannot share an environment."""


class Work(NamedTuple):
    """One side, ready to run. `run` does `units` of the work and returns once they are done."""

    run: Callable[[], Any]
    units: int
    check: Callable[[], float] | None = None
    """A figure that must agree between the sides, such as the mean rate."""


class Timing(NamedTuple):
    """Seconds for one unit in each round, and what is kept apart from them."""

    rounds: list[float]
    setup_seconds: float
    """Building, compiling and a first run."""
    peak_mib: float
    """Peak resident memory above that of the loaded libraries."""
    check: float | None
    versions: str

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)


def time_sides(sides: dict[str, Callable[[], Work]]) -> dict[str, Timing]:
    """Set the sides up one after another, then alternate between them. Only one runs at a time."""
    pipes, setups = {}, {}
    for name, build in sides.items():
        starter = _starter(os.environ["HELD_PEERS"] if name in HELD else sys.executable)
        with Listener(family="AF_UNIX") as listener:
            starter.write(pickle.dumps((name, pickle.dumps(build), listener.address)))
            pipes[name] = listener.accept()
        setups[name] = pipes[name].recv()

    def ask(name: str, more: bool) -> Any:
        pipes[name].send(more)
        return pipes[name].recv()

    rounds = [{name: ask(name, True) for name in sides} for _ in range(ROUNDS)]
    return {
        name: Timing([one[name] for one in rounds], setups[name], *ask(name, False))
        for name in sides
    }


def one_round(work: Work) -> float:
    """Seconds for one unit."""
    runs, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < ROUND_SECONDS:
        work.run()
        runs += 1
    return seconds / runs / work.units


@functools.cache
def _starter(python: str) -> Any:
    # Set here, as importing some peers starts JAX.
    devices = {"JAX_NUM_CPU_DEVICES": str(core_count())}
    environment = devices | dict(os.environ) | {"AJAX_NO_COMPILE_CACHE": "1"}
    command = [python, "-m", "scripts.bench.sides"]
    return subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, env=environment).stdin
