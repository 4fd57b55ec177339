"""Measure docs/uav_results.md: ``python scripts/measure_uav.py [PART ...] --out DIR``.

Each row is one ``ris-jax`` command in a new process with an empty compilation cache.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from ris_jax.experiments.writing import safe_name

SCENARIOS = ("uav", "uav_blocked", "uav_delivery")
STRONG = "scenario.gain_at_1m_db=3"
NO_SURFACE = "scenario.phases=none methods=[dp]"
SLOT_REWARD = "train scenario=uav scenario.formulation=paper scenario.paper_reward=slot"
MANY_FLIGHTS = (
    f"{SLOT_REWARD} agent.environments=128 agent.batch_size=256 agent.replay_size=100000 "
    "agent.learning_rate=0.001 steps=1500000 eval_every=50000 seeds=3"
)
MENDED = "train +experiment=uav_paper_mended"

PARTS = {
    "solvers": [
        *(f"solve scenario={name}" for name in SCENARIOS),
        f"solve scenario=uav {STRONG}",
        f"solve scenario=uav {NO_SURFACE}",
        f"solve scenario=uav {STRONG} {NO_SURFACE}",
        f"solve scenario=uav_blocked {NO_SURFACE}",
    ],
    **{
        agent: [f"train scenario={name} agent={agent} seeds=5" for name in SCENARIOS]
        for agent in ("ddqn", "dqn")
    },
    # Tuning used the standard layout and layout seeds from 100, always with seeds from 100.
    **{
        f"layouts_{name}": [
            f"train scenario={name} scenario.layout_seed={seed + 1} seed={seed}"
            for seed in range(5)
        ]
        for name in SCENARIOS[:2]
    },
    "compass": [
        "train scenario=uav scenario.landmark_headings=false scenario.leg_slots=[1,4,27] seeds=5"
    ],
    "paper": ["train scenario=uav scenario.formulation=paper"],
    "random_layouts": [
        f"train scenario={name} scenario.random_layouts=true seeds=5" for name in SCENARIOS[::2]
    ],
    "mended": [
        SLOT_REWARD,
        MANY_FLIGHTS,
        f"{MANY_FLIGHTS} agent.epsilon_end=0.9",
        f"{MANY_FLIGHTS} agent.epsilon_end=0.9 agent.discount=0.7",
        f"{MANY_FLIGHTS} agent.hidden=[64,64]",
        f"{MENDED} seeds=3 agent.epsilon_end=0.1 agent.discount=0.9 agent.hidden=[20]",
        f"{MENDED} seeds=3 agent.epsilon_end=0.1 agent.discount=0.9",
        f"{MENDED} seeds=5",
        f"{MENDED} seeds=5 scenario.paper_restarts=20 steps=5000000 eval_every=125000",
        f"{MENDED} scenario.paper_reward=running",
    ],
}


def run(command: str, folder: Path) -> str:
    """Run `command` into `folder`, and say what it cost."""
    program = Path(sys.executable).with_name("ris-jax")
    with tempfile.TemporaryDirectory() as cache:
        process = subprocess.Popen(
            [program, *command.split(), f"out='{folder}'"],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert process.stderr
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    return f"{usage.ru_utime + usage.ru_stime:.0f} CPU-s, {usage.ru_maxrss / 2**20:.2f} GiB"


def describe(folder: Path) -> list[str]:
    """A line for each method, and for an agent the last policy beside the selected one."""
    result, lines = json.loads((folder / "result.json").read_text()), []
    for name, entry in result["methods"].items():
        line = f"{name}: {entry['mean']:.3f} {result['unit']}"
        if share := entry.get("share"):
            half_width = (share["ci95"][1] or share["mean"]) - share["mean"]
            line += f", {share['mean']:.2%} ± {half_width:.2%} of {result['share_of']}"
        line += f", tasks met {entry['tasks_met']['mean']:.0%}"
        line += f", violations {entry['violations']['mean']:g}"
        lines.append(f"{line}, {entry['seconds_per_sample']:.3g} s a flight")
        if "per_seed" in entry:
            with (folder / "learning_curve.csv").open() as file:
                curve = [float(row["mean"]) for row in csv.DictReader(file)]
            last, late = curve[-1], statistics.fmean(curve[-(len(curve) // 4) :])
            seeds = " ".join(f"{value:.3f}" for value in entry["per_seed"])
            lines.append(f"  seeds {seeds}; last policy, unselected, {last:.3f}")
            lines.append(f"  the last quarter of the validations {late:.3f}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"all by default: {' '.join(PARTS)}")
    parser.add_argument("--out", type=Path, default=Path("outputs/measure_uav"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {', '.join(sorted(unknown))}")
    for part in arguments.parts or PARTS:
        for command in PARTS[part]:
            folder = arguments.out / safe_name(command)
            cost = "measured earlier" if (folder / "result.json").exists() else run(command, folder)
            print(f"ris-jax {command}  ({cost})", *describe(folder), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
