"""Measures the figures in docs/moving.md. Finished runs are reused.

``python -m scripts.measure_moving OUT PART ...``. The part ``default`` comes first.
"""

import sys
from pathlib import Path

import numpy as np

import ris_jax
from ris_jax.experiments.statistics import interval, paired_ratio

METRIC = "weighted_sum_rate"
MODEL_FREE = ["anew", "kalman", "sweep", "neighbours"]
AGENTS = {
    "direct": ("direct", {"seed": 1, "seeds": 2}),
    "ppo": ("ppo", {"seeds": 3}),
    "myopic": ({"name": "ppo", "discount": 0.0}, {}),
    **{name: (name, {}) for name in ("ppo_cdt", "dqn", "td3")},
}
ELSEWHERE = {
    "six": ({"pilots": 6}, [], 1024),
    "long": ({"frames": 400}, MODEL_FREE, 32),
}


def show(result: ris_jax.Result, rivals: ris_jax.Result | None = None) -> None:
    """Each method's rate, and an agent's ratio to the trackers on the same episodes."""
    others = (rivals or result).scores()
    for name, entry in result.methods.items():
        mean, _, high = interval(rates := result.scores()[f"{name}_{METRIC}"])
        cells = [f"{name}: {mean:.3f} ± {high - mean:.3f}", str(np.round(rates.mean(1), 3))]
        cells += [f"{entry['pilots']['mean']:.1f} pilots", f"{entry['seconds_per_sample']:.4f} s"]
        for rival in ("neighbours", "position_filter") if entry["kind"] == "agent" else ():
            if f"{rival}_{METRIC}" in others:
                ratio, _, high = paired_ratio(rates, others[f"{rival}_{METRIC}"])
                cells.append(f"{ratio:.4f} ± {high - ratio:.4f} of {rival}")
        print(*cells, entry.get("settings", ""), sep="  ", flush=True)


def from_a_file(out: Path) -> ris_jax.Result:
    """`direct` trained on 1024 stored routes, and scored on the generated test episodes."""
    path = ris_jax.sample("moving", seed=50, samples=1024, out=out / "routes")
    fields = {"name": "file", "path": path, "power_dbm": 20, "noise_dbm": -85, "pilots": 9}
    fields |= {"uplink_power_dbm": 15, "uplink_noise_dbm": -100, "block_symbols": 150}
    run = ris_jax.train(fields, methods=[], out=out / "file", lean=True)
    return ris_jax.evaluate(run.folder, "moving", methods=[], out=out / "from_file", lean=True)


def main(out: Path, parts: list[str]) -> None:
    default = ris_jax.train("moving", out=out / "default")
    for part in parts:
        if part == "default":
            show(default)
        elif part == "file":
            show(from_a_file(out), default)
        elif part in ELSEWHERE:
            fields, methods, samples = ELSEWHERE[part]
            settings = {"methods": methods, "samples": samples, "out": out / part, "lean": True}
            show(ris_jax.evaluate(default.folder, fields, **settings), None if methods else default)
        else:
            agent, seeds = AGENTS[part]
            settings = {"test_seed": 0, "methods": [], "out": out / part, **seeds}
            show(ris_jax.train("moving", agent, **settings), default)


if __name__ == "__main__":
    ris_jax.use_all_cores()
    main(Path(sys.argv[1]), sys.argv[2:])
