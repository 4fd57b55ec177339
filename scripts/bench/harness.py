"""Timing the sides of a comparison in turn, each in a process of its own."""

import importlib.metadata
import multiprocessing
import platform
import re
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ris_jax.cores import use_all_cores

ROUNDS = 5
ROUND_SECONDS = 0.25
LIBRARIES = ["torch", "jax", "rejax", "stable_baselines3", "pymanopt", "ris_jax.api"]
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
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    pipes, setups = {}, {}
    for name, build in sides.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(name, build, theirs), daemon=True).start()
        theirs.close()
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


def _serve(side: str, build: Callable[[], Work], pipe: Connection) -> None:
    # Importing pymanopt turns double precision on.
    jax.config.update("jax_enable_x64", False)
    use_all_cores()
    before, began = _memory_mib("VmRSS"), time.perf_counter()
    work = build()
    work.run()
    pipe.send(time.perf_counter() - began)
    while pipe.recv():
        pipe.send(one_round(work))
    versions = [f"{name} {importlib.metadata.version(name)}" for name in PACKAGES[side]]
    described = ", ".join([f"Python {platform.python_version()}", *versions])
    pipe.send((_memory_mib("VmHWM") - before, work.check and float(work.check()), described))


def _memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
