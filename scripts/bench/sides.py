"""Starts the sides of a comparison in one Python environment, with its libraries loaded once.

It reads ``(side, build, address)`` from standard input, and the side answers at that address.
"""

import contextlib
import importlib.metadata
import multiprocessing
import pickle
import platform
import re
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Client
from pathlib import Path

import jax

from scripts.bench.harness import Work, one_round

LIBRARIES = ["torch", "jax", "rejax", "stable_baselines3", "pymanopt", "ris_jax.api"]
PACKAGES = {
    "ours": ("jax", "flax", "optax"),
    "rejax": ("rejax", "jax", "flax", "optax"),
    "ajax": ("ajax-rl", "jax", "flax", "optax"),
    "sbx": ("sbx-rl", "jax", "flax", "optax"),
    "sb3": ("stable-baselines3", "torch"),
    "numpy": ("numpy",),
    "pymanopt": ("pymanopt", "numpy"),
    "torch": ("torch",),
}


def serve(side: str, build: bytes, address: str) -> None:
    """`build` is unpickled only once connected, so that a failure ends the comparison."""
    # Importing pymanopt turns double precision on.
    jax.config.update("jax_enable_x64", False)
    with Client(address) as pipe:
        make: Callable[[], Work] = pickle.loads(build)
        before, began = _memory_mib("VmRSS"), time.perf_counter()
        work = make()
        work.run()
        pipe.send(time.perf_counter() - began)
        while pipe.recv():
            pipe.send(one_round(work))
        versions = [f"{name} {importlib.metadata.version(name)}" for name in PACKAGES[side]]
        described = ", ".join([f"Python {platform.python_version()}", *versions])
        pipe.send((_memory_mib("VmHWM") - before, work.check and float(work.check()), described))


def _memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with contextlib.suppress(EOFError):
        while True:
            context.Process(target=serve, args=pickle.load(sys.stdin.buffer)).start()
