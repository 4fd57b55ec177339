"""Measures the figures in docs/objectives.md. Finished runs are reused.

Usage: python -m scripts.measure_pairs floors | direct [PAIR ...] | td3 [PAIR ...]
A pair is SURFACE:OBJECTIVE. The floors need the outside data.
"""

import sys
from pathlib import Path

import jax
import numpy as np

import ris_jax
from ris_jax.experiments.config import build_scenario
from scripts.guo import OBJECTIVES, SURFACES, guo_file
from tests import oracle

OUT = Path("outputs/pairs")
FLOORS = [
    ("passive", "sum_rate", {}, 13.50),
    ("passive", "max_min", {}, 3.02),
    ("passive", "min_power", {}, 30.01),
    ("passive", "energy_efficiency", {}, 1.625),
    ("passive", "secrecy", {}, 11.58),
    ("star", "sum_rate", {}, 13.59),
    ("star", "sum_rate", {"mode": "coupled"}, 13.48),
    ("active", "sum_rate", {}, 16.84),
    ("beyond_diagonal", "sum_rate", {"group_size": 4}, 14.14),
    ("beyond_diagonal", "sum_rate", {}, 15.04),
]
"""The best of a few starts of plain gradient ascent in double precision."""
PAIRS = [f"passive:{name}" for name in OBJECTIVES] + [f"{name}:sum_rate" for name in SURFACES][1:]
PAIRS.append("star:max_min")
ACTIVE = {"name": "active", "power_dbm": 0, "noise_dbm": -117.447}


def floors() -> None:
    """`ao_multistart` on the Guo file, with every design rescored in double precision."""
    links = build_scenario(guo_file()).problems(jax.random.key(0), np.arange(100)).true
    for number, (surface, objective, fields, floor) in enumerate(FLOORS):
        parts = {"surface": SURFACES[surface] | fields, "objective": OBJECTIVES[objective]}
        out, methods = OUT / f"guo_{number}", "ao_multistart"
        result = ris_jax.solve(guo_file(), methods=methods, out=out, quiet=True, **parts)
        oracle.assert_rescored(result, links)
        entry = result.methods[methods]
        took = f"{1e3 * entry['seconds_per_sample']:.1f} ms"
        print(surface, fields, objective, f"{entry['mean']:.3f} for {floor}, {took}", flush=True)


def learned(agent: str, pairs: list[str]) -> None:
    """The tuned agent on `rician` at 20 dBm, beside `ao` and `ao_multistart`."""
    for pair in pairs:
        surface, objective = pair.split(":")
        common = {"surface": ACTIVE if surface == "active" else surface, "objective": objective}
        common |= {"samples": 512, "test_seed": 1, "quiet": True, "lean": True}
        scenario, folder = {"name": "rician", "power_dbm": 20}, OUT / f"{surface}_{objective}"
        if not (folder / "solved" / "result.json").exists():
            ris_jax.solve(
                scenario,
                methods=["equal_shares", "ao", "ao_multistart"],
                refine=3,
                out=folder / "solved",
                **common,
            )
        solved = ris_jax.load_result(folder / "solved")
        run = ris_jax.train(scenario, agent, methods=[], out=folder / agent, **common)
        best, cells = solved.methods["ao_multistart"]["mean"], []
        for result in (run, solved):
            for name, entry in result.methods.items():
                gaps = result.scores()[f"{name}_{run.summary['metric']}"][0]
                gaps = gaps - solved.scores()[f"ao_multistart_{run.summary['metric']}"][0]
                gap, half = gaps.mean(), 1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5
                shown = f"{100 + 100 * gap / best:.1f} ± {100 * half / best:.1f}%"
                shown = f"{gap:+.2f} ± {half:.2f} dB" if objective == "min_power" else shown
                cells.append(f"{name} {shown} in {1e3 * entry['seconds_per_sample']:.3f} ms")
        trained = f"trained {run.summary['training']['seconds']:.0f} s"
        print(pair, f"{best:.3f}", *cells, trained, sep=" | ", flush=True)


if __name__ == "__main__":
    ris_jax.use_all_cores()
    group, *chosen = sys.argv[1:]
    floors() if group == "floors" else learned(group, chosen or PAIRS)
