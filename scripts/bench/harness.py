"""Timing the sides of a comparison in turn, each in a process of its own."""

import functools
import importlib.metadata
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ris_jax.cores import use_all_cores

ROUNDS = 5
ROUND_SECONDS = 0.25
LIBRARIES = ["torch", "jax", "gymnax", "stable_baselines3", "pymanopt", "ris_jax.api"]
PACKAGES = {
    "ours": ("jax", "flax", "optax"),
    "rejax": ("rejax", "jax", "flax", "optax"),
    "sb3": ("stable-baselines3", "torch"),
    "numpy": ("numpy",),
    "pymanopt": ("pymanopt", "numpy"),
    "torch": ("torch",),
}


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
        pipes[name] = start(name, functools.partial(_serve, name, build))
        setups[name] = pipes[name].recv()

    def ask(name: str, more: bool) -> Any:
        pipes[name].send(more)
        return pipes[name].recv()

    rounds = [{name: ask(name, True) for name in sides} for _ in range(ROUNDS)]
    return {
        name: Timing([one[name] for one in rounds], setups[name], *ask(name, False))
        for name in sides
    }


def start(side: str, task: Callable[[Connection], None]) -> Connection:
    """Run `task` in a new process of that side's environment, with the other end of this pipe."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    ours, theirs = context.Pipe()
    with theirs:
        if side == "rejax":
            command = [os.environ["REJAX_PYTHON"], "-m", __name__, str(theirs.fileno())]
            subprocess.Popen(command, pass_fds=[theirs.fileno()])
        else:
            context.Process(target=_run_task, args=(theirs,), daemon=True).start()
    ours.send(task)
    return ours


def _run_task(pipe: Connection) -> None:
    task = pipe.recv()
    # Importing pymanopt turns double precision on.
    jax.config.update("jax_enable_x64", False)
    use_all_cores()
    task(pipe)


def _serve(side: str, build: Callable[[], Work], pipe: Connection) -> None:
    before, began = _memory_mib("VmRSS"), time.perf_counter()
    work = build()
    work.run()
    pipe.send(time.perf_counter() - began)
    while pipe.recv():
        runs, began = 0, time.perf_counter()
        while (seconds := time.perf_counter() - began) < ROUND_SECONDS:
            work.run()
            runs += 1
        pipe.send(seconds / runs / work.units)
    versions = [f"{name} {importlib.metadata.version(name)}" for name in PACKAGES[side]]
    described = ", ".join([f"Python {platform.python_version()}", *versions])
    pipe.send((_memory_mib("VmHWM") - before, work.check and float(work.check()), described))


def _memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


if __name__ == "__main__":
    # Loaded first, as the fork server loads the other sides' libraries, so set-up leaves them out.
    import rejax  # noqa: F401

    _run_task(Connection(int(sys.argv[1])))
