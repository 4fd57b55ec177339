"""Measures the figures in docs/results.md. Finished runs are reused.

Usage: python -m scripts.measure_sum_rate [GROUP ...]
"""

import sys
from pathlib import Path
from typing import Any

import ris_jax
from scripts.guo import guo_file

OUT = Path("outputs/results")
SOLVERS = ["matched", "ao", "ao_multistart"]
GUO = guo_file(weights="omega", power_dbm=30)


def run(call: Any, name: str, *arguments: Any, **settings: Any) -> ris_jax.Result:
    """Make the run unless it exists, and print it with each method's ratio to `ao`."""
    if not (OUT / name / "result.json").exists():
        call(*arguments, out=OUT / name, quiet=True, **settings)
    result = ris_jax.load_result(OUT / name)
    print(f"\n## {name}\n{result}")
    if "ao" in result.methods:
        ao = result.methods["ao"]["mean"]
        print("% of ao:", *(f"{k} {100 * v['mean'] / ao:.1f}" for k, v in result.methods.items()))
    print("training:", result.summary.get("training"), flush=True)
    return result


def td3() -> None:
    run(ris_jax.train, "td3_30", "mmwave", "td3")
    run(ris_jax.train, "td3_45", {"power_dbm": 45}, "td3")
    path = ris_jax.sample("mmwave", seed=1, out=OUT / "channels")
    stored = {"name": "file", "path": path, "power_dbm": 30, "noise_dbm": -85}
    run(ris_jax.evaluate, "td3_30_file", OUT / "td3_30", stored, methods=SOLVERS)


def others() -> None:
    for agent in ("td3", "sac", "ddpg"):
        methods = ["strongest_user", "ao_multistart"]
        run(ris_jax.train, agent, "mmwave", agent, seeds=5, methods=methods)


def dqn() -> None:
    for bits in (1, 2, 4):
        run(ris_jax.train, f"dqn_{bits}", "mmwave", "dqn", bits=bits, methods=["ao", "exhaustive"])


def rician() -> None:
    run(ris_jax.train, "td3_rician", "rician", "td3")
    run(ris_jax.solve, "guo", GUO)


def direct() -> None:
    trained = run(ris_jax.train, "direct_30", "mmwave", "direct", methods=SOLVERS).folder
    changes = {"45": {"power_dbm": 45}, "large": {"users": 6, "elements": 100}}
    for name, fields in (changes | {"small": {"users": 2, "elements": 20}}).items():
        run(ris_jax.evaluate, f"direct_{name}", trained, fields)
    trained = run(ris_jax.train, "direct_rician", "rician", "direct", methods=SOLVERS).folder
    run(ris_jax.evaluate, "direct_guo", trained, GUO, methods=SOLVERS)


def estimates() -> None:
    for error in (0.1, 0.5):
        scenario = {"csi_error": error}
        run(ris_jax.train, f"direct_error_{error}", scenario, "direct", methods=["matched", "ao"])


GROUPS = {group.__name__: group for group in (td3, others, dqn, rician, direct, estimates)}

if __name__ == "__main__":
    ris_jax.use_all_cores()
    for chosen in sys.argv[1:] or GROUPS:
        GROUPS[chosen]()
