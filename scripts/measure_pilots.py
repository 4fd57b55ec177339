"""Measures the figures in docs/pilots.md. Finished runs are reused.

Usage: python -m scripts.measure_pilots [GROUP ...]
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

import ris_jax
from ris_jax import solvers
from ris_jax.experiments.config import build_scenario
from ris_jax.scenarios.downlink.pilots import learned, listen

OUT = Path("outputs/pilots")
FIRST = OUT / "sweep" / "15"
ESTIMATORS = ["lmmse_designed", "position_filter"]
SHORT = {"steps": 64_000, "eval_every": 16_000, "agent": {"schedule_steps": 64_000}}


def run(*arguments: Any, **settings: Any) -> None:
    """In a process of its own, whose time and peak memory are then the run's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_run, *arguments, **settings).result()


def _run(call: Any, name: str, *arguments: Any, **settings: Any) -> None:
    ris_jax.use_all_cores()
    began = time.perf_counter()
    if not (OUT / name / "result.json").exists():
        call(*arguments, out=OUT / name, quiet=True, lean=True, **{"samples": 4096} | settings)
    result, seconds = ris_jax.load_result(OUT / name), time.perf_counter() - began
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\n## {name}: {seconds:.0f} s, {peak_gb:.2f} GB\n{result}")
    if entry := result.methods.get("direct"):
        print(
            "seeds",
            entry["per_seed"],
            "over",
            result.summary["best_solver"],
            entry.get("difference"),
        )
    sys.stdout.flush()


def sweep() -> None:
    for pilots in (15, 30, 9, 6, 60):
        run(ris_jax.train, f"sweep/{pilots}", {"name": "pilots", "pilots": pilots})


def seeds() -> None:
    for seed in (1, 2):
        run(ris_jax.train, f"seed_{seed}", "pilots", seed=seed, test_seed=0, methods=[])


def transfer() -> None:
    for users in (2, 5):
        fields = {"users": users, "pilots": 5 * users}
        run(ris_jax.evaluate, f"users_{users}", FIRST, fields, methods=ESTIMATORS)
    methods = ["blind", "lmmse", *ESTIMATORS]
    run(ris_jax.evaluate, "deaf", FIRST, {"uplink_power_dbm": -45}, methods=methods)


def others() -> None:
    methods = [*ESTIMATORS, "ao"]
    run(ris_jax.train, "max_min", "pilots", objective="max_min", methods=methods, **SHORT)
    run(ris_jax.train, "bits", "pilots", bits=2, methods=methods, **SHORT)


def mmwave() -> None:
    methods = ["blind", "lmmse", "lmmse_designed", "matched"]
    run(ris_jax.train, "mmwave", {"pilots": 40, "uplink_power_dbm": 30}, methods=methods)


class OneStart(solvers.Lmmse):
    """With one run of `ao` from random phases, which is nearer the authors' solver."""

    def design(self, key: Any, heard: solvers.Heard) -> solvers.Design:
        return solvers.ao(key, self.sounding.problem._replace(channels=self.estimate(heard)))


def patterns() -> None:
    """`OneStart` over eight probe patterns, each on its own 512 draws."""

    @jax.jit
    def rate(scenario: Any, seed: int) -> jax.Array:
        prior_key, *keys = jax.random.split(jax.random.key(seed), 3)
        draw_keys, design_keys = (jax.random.split(key, 512) for key in keys)
        draws = jax.vmap(scenario.draw)(draw_keys)
        designs = listen(learned(OneStart, scenario, prior_key), {}, scenario, design_keys, draws)
        return jax.vmap(scenario.score)(design_keys, draws, designs)["sum_rate"].mean()

    for pilots in (6, 9, 15, 30, 120):
        scenario = build_scenario({"name": "pilots", "pilots": pilots})
        rates = np.array([rate(scenario, seed) for seed in range(8)])
        print(f"{pilots}: {rates.mean():.3f}, {rates.min():.3f} to {rates.max():.3f}", flush=True)


GROUPS = {one.__name__: one for one in (sweep, seeds, transfer, others, mmwave, patterns)}

if __name__ == "__main__":
    ris_jax.use_all_cores()
    for chosen in sys.argv[1:] or GROUPS:
        GROUPS[chosen]()
