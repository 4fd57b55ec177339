"""Checks and times this project on a GPU, beside the CPU and batched PyTorch on the same card.

``python -m scripts.gpu_check [tests] [draws] [solves] [training] [waits]`` runs those parts, or
all. It needs PyTorch and pytest, but no Hydra and no outside data. Without a GPU it rehearses
at small sizes. The table also goes to ``$OUT/gpu.md``.
"""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax
import numpy as np
import torch

from ris_jax.cores import core_count, use_all_cores
from ris_jax.experiments import programs
from ris_jax.experiments.config import build_scenario, configure
from ris_jax.experiments.sharding import replicate, spread
from scripts.bench import physics, solving
from scripts.bench.harness import Work, one_round

ON_GPU = torch.cuda.is_available()
WIDTHS, SEEDS = ((4096, 65_536), (16, 256)) if ON_GPU else ((128,), (2,))
SIDES = ("gpu", "torch", "cpu")
ROUNDS = 3
TRAINED = (("mmwave", "td3"), ("secure", "ppo"), ("uav", "ddqn"), ("mmwave", "direct"))
WAITS = ("solve('mmwave')", "train('mmwave', 'td3')")
_works: dict[str, Work] = {}


def training(scenario_name: str, agent_name: str, environments: int | None, seeds: int) -> Work:
    """The tuned agent, past its warm-up. More `environments` widen its batches in proportion."""
    scenario, agent, _ = configure(scenario_name, agent_name)
    assert agent
    factor = (environments or agent.environments) // agent.environments
    changes = {name: factor * getattr(agent, name) for name in agent.grows_with_width}
    if "replay_size" in changes:
        changes |= {"replay_size": 16 * changes["environments"], "warmup_steps": 0}
    agent, scenario = replicate((agent.replace(**changes), scenario), seeds)
    states, _ = programs.initialise(agent, scenario, spread(np.arange(seeds, dtype=np.uint32)))
    each, done = seeds * agent.steps_per_iteration, 0
    iterations = int(np.clip(2**16 // each, 2, 64))

    def run() -> None:
        nonlocal states, done
        bounds, done = (np.int32(done), np.int32(done + iterations)), done + iterations
        states = jax.block_until_ready(programs.train_chunk(agent, scenario, states, *bounds))

    return Work(run, iterations * each)


def rows(part: str, side: str) -> Iterator[tuple[str, Callable[[], Work]]]:
    """What one side times. The CPU leaves out the largest sizes, and PyTorch has no agents."""
    peer = "torch" if side == "torch" else "ours"
    for count in WIDTHS[: 1 if side == "cpu" else None]:
        if part == "draws":
            for name in ("mmwave", "rician"):
                yield f"draw {name}, {count}", partial(physics.draws, peer, name, count)
                yield f"step {name}, {count}", partial(physics.steps, peer, name, count)
        elif part == "solves":
            yield f"ao mmwave, {count}", partial(solving.solve, peer, "torch", 60, count)
            if peer == "ours":
                many = partial(solving.method, build_scenario(), "ao_multistart", count // 16)
                yield f"ao_multistart mmwave, {count // 16}", many
        elif peer == "ours":
            for pair in TRAINED[: None if count == WIDTHS[0] else 1]:
                label = f"train {pair[1]} {pair[0]}, {count} environments"
                yield label, partial(training, *pair, count, 1)
    if part == "training" and peer == "ours":
        for seeds in (1, *SEEDS[: 1 if side == "cpu" else None]):
            yield f"train td3 mmwave, {seeds} seeds", partial(training, *TRAINED[0], None, seeds)


def _enter(side: str) -> None:
    jax.config.update("jax_platforms", "cuda" if ON_GPU and side != "cpu" else "cpu")
    use_all_cores()


def _prepare(part: str, side: str) -> list[str]:
    def ready(build: Callable[[], Work]) -> Work:
        with _torch_device():
            (work := build()).run()
        return work

    _works.clear()
    builds = dict(rows(part, side))
    with ThreadPoolExecutor(core_count()) as threads:
        _works.update(zip(builds, threads.map(ready, builds.values()), strict=True))
    return list(_works)


def _measure(name: str) -> tuple[float, float | None]:
    work = _works[name]
    with _torch_device():
        seconds = statistics.median(one_round(work) for _ in range(ROUNDS))
        return 1 / seconds, float(work.check()) if work.check else None


def _torch_device() -> torch.device:
    return torch.device("cuda" if ON_GPU else "cpu")


def throughput(parts: list[str], untimed: subprocess.Popen | None) -> Iterator[str]:
    """Sides compile side by side, and beside the `untimed` process. Then one runs at a time."""
    yield "| Work, batch | GPU | PyTorch | CPU | Against PyTorch | Check |\n" + "|---" * 6 + "|"
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {
            side: stack.enter_context(ProcessPoolExecutor(1, spawn, _enter, (side,)))
            for side in SIDES
        }
        for part in parts:
            started = {side: pool.submit(_prepare, part, side) for side, pool in pools.items()}
            names = {side: future.result() for side, future in started.items()}
            if untimed:
                untimed.wait()
            for name in names["gpu"]:
                found = {
                    s: pools[s].submit(_measure, name).result() for s in SIDES if name in names[s]
                }
                cells = [f"{float(f'{found[s][0]:.3g}'):,.0f}" if s in found else "" for s in SIDES]
                ratio = f"{found['gpu'][0] / found['torch'][0]:.1f}" if "torch" in found else ""
                checks = ", ".join(f"{one:.4g}" for _, one in found.values() if one is not None)
                yield f"| {' | '.join([name, *cells, ratio, checks])} |"


def waits() -> Iterator[str]:
    """Whole calls in a new process, with nothing compiled before."""
    yield "\n| Call | Seconds |\n|---|---|"
    small = "" if ON_GPU else ", samples=8, methods=['ao']"
    for call in WAITS[: None if ON_GPU else 1]:
        with tempfile.TemporaryDirectory() as out:
            script = f"import sys, ris_jax; print(ris_jax.{call[:-1]}{small}, out=sys.argv[1]))"
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", script, out], check=True)
        yield f"| `{call}` | {time.perf_counter() - began:.0f} |"


def main(wanted: list[str]) -> int:
    # Several processes share the card.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    timed = [part for part in ("draws", "solves", "training") if part in wanted or not wanted]
    tests = None
    if "tests" in wanted or not wanted:
        command = ["-m", "pytest", "-q", "-n", "4", "-m", "gpu", "tests/experiments/test_gpu.py"]
        tests = subprocess.Popen([sys.executable, *command])
    card = torch.cuda.get_device_name() if ON_GPU else "No GPU: a rehearsal on the CPU"
    lines = [f"{card}, {core_count()} cores, JAX {jax.__version__}, PyTorch {torch.__version__}.\n"]
    (out := Path(os.environ.get("OUT") or "outputs/benchmark")).mkdir(parents=True, exist_ok=True)
    for table in (throughput(timed, tests), waits() if "waits" in wanted or not wanted else ()):
        for line in table:
            lines.append(line)
            print(line, flush=True)
            (out / "gpu.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
        if tests:
            tests.wait()
    return tests.returncode if tests else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
