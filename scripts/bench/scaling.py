"""Each objective, surface, estimator, tracker and loaded policy at usual and tenfold sizes.

``python -m scripts.bench.scaling [PATTERN]`` runs the rows that match, such as ``trackers|users``.
Every solve is a new process with an empty cache.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

import ris_jax
from ris_jax.experiments.formats import dotted
from scripts.bench.interfaces import COMMAND, seconds

WANTED = "|".join(sys.argv[1:])
LIMIT_SECONDS = 200
LARGER = {"usual": {}, "elements": {"elements": 1000}}
OBJECTIVES = "sum_rate", "max_min", "min_power", "energy_efficiency", "secrecy"
SURFACES = {"star": {}, "active": {"power_dbm": 0, "noise_dbm": -85}, "beyond_diagonal": {}}
ESTIMATORS = ["blind", "lmmse", "lmmse_designed", "position_filter"]
TRACKERS = ["anew", "kalman", "sweep", "neighbours", "position_filter"]


def solve(label: str, scenario: Mapping[str, Any], in_python: bool = False, **fields: Any) -> None:
    """Print the whole wait, the peak memory, and each method's time for a draw."""
    if not re.search(WANTED, label):
        return
    fields |= {"scenario": scenario, "lean": True}
    if in_python:
        call = "ris_jax.use_all_cores(); ris_jax.solve(out='run', **json.loads(sys.argv[1]))"
        command = [sys.executable, "-c", f"import json, sys, ris_jax; {call}", json.dumps(fields)]
    else:
        typed = (f"{name.removesuffix('.name')}={value}" for name, value in dotted(fields).items())
        command = [COMMAND, "solve", "out=run", *typed]
    with tempfile.TemporaryDirectory() as work:
        environment, began = os.environ | {"JAX_COMPILATION_CACHE_DIR": work}, time.perf_counter()
        limited = ["timeout", "--signal=KILL", "--foreground", str(LIMIT_SECONDS), *command]
        job = subprocess.Popen(limited, cwd=work, env=environment, stdout=subprocess.DEVNULL)
        _, job.returncode, usage = os.wait4(job.pid, 0)
        wait, each = time.perf_counter() - began, "unfinished"
        if not job.returncode:
            methods = ris_jax.load_result(Path(work, "run")).methods
            each = ", ".join(f"{k} {1e3 * v['seconds_per_sample']:.3g}" for k, v in methods.items())
    way, peak = "Python" if in_python else "command", usage.ru_maxrss / 2**20
    print(f"{label}, {way}: {wait:.0f} s, {peak:.1f} GiB; ms a draw: {each}", flush=True)


def each_size(label: str, name: str, sizes: Mapping[str, Any], **fields: Any) -> None:
    solve(f"{label}, usual", {"name": name}, in_python=True, **fields)
    for size, changes in (LARGER | sizes).items():
        solve(f"{label}, {size}", {"name": name, **changes}, **fields)


def pairs() -> None:
    parts = [("objective", {"name": name}) for name in OBJECTIVES]
    parts += [("surface", {"name": name, **own}) for name, own in SURFACES.items()]
    for part, own in parts:
        sizes = {"users": {"users": 40}}
        each_size(own["name"], "rician", sizes, methods=["ao"], samples=16, **{part: own})


def estimators() -> None:
    sizes = {"users": {"users": 30, "pilots": 150}, "pilots": {"pilots": 150}}
    each_size("estimators", "pilots", sizes, methods=ESTIMATORS, samples=16)


def trackers() -> None:
    longer = {"pilots": 90, "block_symbols": 1500}
    sizes = {"users": longer | {"users": 30}, "pilots": longer, "frames": {"frames": 400}}
    each_size("trackers", "moving", sizes, methods=TRACKERS, samples=2)


def policies() -> None:
    """From channels to a design on the host. Its time does not depend on what was learned."""
    ris_jax.use_all_cores()
    for name, agent, steps in (
        ("mmwave", "td3", 2560),
        ("rician", "direct", 64),
        ("pilots", "direct", 64),
    ):
        with tempfile.TemporaryDirectory() as run:
            small = {"samples": 2, "validation_samples": 2, "methods": [], "lean": True}
            ris_jax.train(name, agent, steps=steps, out=run, quiet=True, **small)
            jax.clear_caches()
            began = time.perf_counter()
            policy = ris_jax.load_policy(run)
            print(f"{agent} on {name}: loaded in {time.perf_counter() - began:.1f} s")
        usual = policy.scenario
        for size in {"usual", "elements", "users"} - set(usual.fixed_by_policy):
            larger = {} if size == "usual" else {size: 10 * getattr(usual, size)}
            channels = jax.jit(type(usual).channels)(usual.carrying(**larger), jax.random.key(0))
            channels, began = jax.device_get(channels), time.perf_counter()

            def design(policy: Any = policy, channels: Any = channels) -> np.ndarray:
                return np.asarray(policy(channels).precoder)

            design()
            first, later = time.perf_counter() - began, seconds(design, 25)
            print(f"  {size}: first call {first:.1f} s, then {1e3 * later:.2f} ms", flush=True)


if __name__ == "__main__":
    pairs()
    estimators()
    trackers()
    if re.search(WANTED, "policies"):
        policies()
