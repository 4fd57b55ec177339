"""Local processes that make a figure's runs side by side, each on cores of its own."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import jax

from ris_jax.compiling import BRIEF_FLAGS, LEVEL
from ris_jax.figures.plan import Budget

WORKER = "ris_jax.figures.worker"


def run_workers(count: int, name: str, budget: Budget, out: Path, quiet: bool) -> None:
    """Return once `count` workers have found nothing left to take."""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    # Each would otherwise reserve three quarters of a GPU.
    environment.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for setting in ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"):
        if (value := jax.config.values[setting]) is not None:
            environment[setting.upper()] = str(value)
    if not budget.converges and LEVEL not in os.environ.get("XLA_FLAGS", ""):
        # Runs this short are nearly all compilation.
        environment["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {BRIEF_FLAGS}"
    # -P keeps the user's own modules in the current folder from shadowing any library.
    command = [sys.executable, "-P", "-m", WORKER, name, budget.name, str(out), str(int(quiet))]
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    [*command, str(index), str(count)], stdin=subprocess.PIPE, env=environment
                )
            )
            for index in range(count)
        ]
        for worker in workers:
            worker.wait()
