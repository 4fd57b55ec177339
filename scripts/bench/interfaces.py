"""Times what users wait for besides training: start-up, files, reports and growth."""

import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial

import ris_jax
from ris_jax.experiments import evaluation, programs
from ris_jax.experiments.config import build_scenario, configure

COMMAND = str(Path(sys.executable).with_name("ris-jax"))


def seconds(run: Callable[[], Any], repeats: int = 3) -> float:
    """The median, after one run that is not counted."""
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        jax.block_until_ready(run())
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def start_up(work: Path) -> None:
    def process(*command: str) -> float:
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True).stdout)

    print(f"ris-jax --help: {process(COMMAND, '--help'):.2f} s")
    for module in ("jax", "ris_jax.physics"):
        print(f"import {module}: {process(sys.executable, '-c', f'import {module}'):.2f} s")
    script = "import ris_jax, sys; ris_jax.train(out=sys.argv[1].removeprefix('out='))"
    ways = {"ris-jax train": [COMMAND, "train"], "ris_jax.train": [sys.executable, "-c", script]}
    for (way, command), cache in itertools.product(ways.items(), ("cold", "warm")):
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(work / way)}
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        began, command = time.perf_counter(), [*command, f"out={work / (way + cache)}"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as job:
            lines = [time.perf_counter() - began for _ in range(2) if job.stderr.readline()]
            job.kill()
        print(f"{way}, {cache}: first line {lines[0]:.1f} s, first validation {lines[1]:.1f} s")


def decisions(work: Path) -> None:
    """From one observation to one action. Its time does not depend on what was learned."""
    pairs = [("mmwave", agent) for agent in ("td3", "dqn", "direct")]
    for names in [*pairs, ("uav", "ddqn"), ("secure", "ppo"), ("secure", "ppo_cdt")]:
        scenario, agent, _ = configure(*names)
        env, key = scenario.environment(agent.discrete), jax.random.key(0)
        shapes = programs.policy_shapes(agent, scenario, np.zeros(1, np.uint32))
        weights = jax.tree.map(lambda leaf: np.full(leaf.shape[1:], 0.1, leaf.dtype), shapes)
        act = jax.jit(functools.partial(agent.act, weights, env, key))
        seen = jax.device_get(env.blank_observation(scenario))
        took = seconds(lambda act=act, seen=seen: [np.asarray(act(seen)) for _ in range(200)])
        print(f"one decision of {names[1]} on {names[0]}: {1e6 * took / 200:.0f} µs")


def flights(work: Path) -> None:
    for cells in (100, 316):
        site = {"name": "uav", "cells": [cells, cells], "cell_size": 1000 / cells}
        result = ris_jax.solve(site, out=work / f"uav{cells}", lean=True, quiet=True)
        for name in ("dp", "sca"):
            print(f"{name}, {cells}² cells: {result.methods[name]['seconds_per_sample']:.2f} s")


def files(work: Path) -> None:
    path = ris_jax.sample("mmwave", samples=10_000, mat=True, out=work / "channels")
    for file in (path, path.with_suffix(".mat")):
        fields = {"name": "file", "path": file, "power_dbm": 30, "noise_dbm": -85}
        took = seconds(lambda fields=fields: build_scenario(fields).draws)
        print(f"loading 10,000 draws from {file.suffix}: {took:.2f} s")
    result = ris_jax.solve("mmwave", samples=2, methods=["random_zf"], out=work / "one", quiet=True)
    for index in range(500):
        result.summary["config"]["seed"], point = divmod(index, 100)
        result.summary["config"]["scenario"] |= {"power_dbm": point % 10, "users": point // 10 + 1}
        (work / "runs" / str(index)).mkdir(parents=True)
        (work / "runs" / str(index) / "result.json").write_text(json.dumps(result.summary))
    print(f"gather on 500 runs: {seconds(lambda: ris_jax.gather(work / 'runs').rows):.2f} s")
    command = [COMMAND, "report", f"runs={work / 'runs'}"]
    took = seconds(lambda: subprocess.run(command, check=True, capture_output=True).stdout, 1)
    print(f"ris-jax report on 500 runs, with 20 panels: {took:.1f} s")


def growth(work: Path) -> None:
    """Twenty rounds of `ao`, so that the number of rounds does not hide their cost."""
    for larger in ({}, {"elements": 600}, {"users": 40}, {"antennas": 200}):
        scenario = build_scenario({"solver_rounds": 20, "solver_tolerance": 0} | larger)
        chunk = evaluation.load_chunk(scenario, jax.random.key(0), np.arange(32))
        inputs = Partial(scenario.methods()["ao"]), scenario, chunk
        program = evaluation.design.compiled(*inputs)
        took = seconds(lambda program=program, inputs=inputs: program(*inputs))
        working = program.memory_analysis().temp_size_in_bytes / 2**20
        print(f"ao {larger}: {1e3 * took / 32:.2f} ms a draw, {working:.1f} MiB of working memory")
    for draws in (1024, 10_240):
        fields = {"samples": draws, "methods": "ao", "out": work / str(draws), "quiet": True}
        took = ris_jax.solve("mmwave", **fields).methods["ao"]["seconds_per_sample"]
        print(f"ao to convergence, {draws} draws: {1e3 * took:.2f} ms a draw")
    scenario, agent, _ = configure(agent={"warmup_steps": 0})
    for seeds in (1, 10):
        held = [programs.initialise(agent, scenario, np.arange(seeds, dtype=np.uint32))[0]]

        def chunk_of_20(held: list[Any] = held) -> Any:
            held[0] = programs.train_chunk(agent, scenario, held[0], 0, 20)
            return held

        print(f"td3, {seeds} seed(s): {1e3 * seconds(chunk_of_20) / 20:.1f} ms an iteration")


PARTS = {part.__name__: part for part in (start_up, decisions, flights, files, growth)}

if __name__ == "__main__":
    ris_jax.use_all_cores()
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or PARTS:
            PARTS[chosen](Path(scratch))
