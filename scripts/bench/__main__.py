"""Runs every row beside its peers, or those in whose names an argument's pattern is found."""

import json
import os
import re
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from scripts.bench import physics, solving, training
from scripts.bench.harness import Timing, time_sides
from scripts.bench.tasks import TASKS

IN_JAX = "rejax", "ajax", "sbx"
COLUMNS = "work", "peer", "ours (µs)", "peer (µs)", "ratio", "set-up (s)", "peak (MiB)", "check"


def comparisons() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's name, and how to build each of its sides."""

    def sides(build: Any, peers: list[str], *arguments: Any) -> dict[str, Any]:
        return {side: partial(build, side, *arguments) for side in ("ours", *peers)}

    for name, task in TASKS.items():
        yield f"train {name}, 1 seed", sides(training.timed, [*IN_JAX, "sb3"], task, 1)
        yield f"train {name}, 16 seeds", sides(training.timed, ["rejax", "ajax"], task, 16)
    for count in (64, 4096):
        for name in physics.DRAWN:
            yield f"draw {name}, batch {count}", sides(physics.draws, ["numpy"], name, count)
        for name in physics.STEPS:
            yield f"step {name}, batch {count}", sides(physics.steps, ["numpy"], name, count)
    for elements in (20, 100, 1000):
        few, name = solving.PYMANOPT_DRAWS, f"ao, M = {elements}"
        yield (
            f"{name}, same rate",
            sides(solving.solve, ["pymanopt"], "pymanopt", elements, few, True),
        )
        for peer, draws in (("pymanopt", few), ("torch", solving.DRAWS)):
            yield f"{name}, {draws} draws", sides(solving.solve, [peer], peer, elements, draws)


def table_row(name: str, peer: str, ours: Timing, theirs: Timing) -> str:
    """Medians with half of the range of the rounds. Pairs are ours, then the peer's."""
    times = [
        f"{float(f'{1e6 * side.median:.3g}'):g} "
        f"± {50 * (max(side.rounds) - min(side.rounds)) / side.median:.0f}%"
        for side in (ours, theirs)
    ]
    apart = [
        f"{ours.setup_seconds:.1f}, {theirs.setup_seconds:.1f}",
        f"{ours.peak_mib:.0f}, {theirs.peak_mib:.0f}",
        "" if ours.check is None else f"{ours.check:.4g}, {theirs.check:.4g}",
    ]
    return f"| {' | '.join([name, peer, *times, f'{theirs.median / ours.median:.1f}', *apart])} |"


def ratios(rows: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Each peer's time over ours in each row, and that of the row's fastest JAX library."""
    found: dict[str, dict[str, float]] = {}
    for row in rows:
        name, peer, ratio = row["name"], row["peer"], row["peer_seconds"] / row["ours_seconds"]
        found.setdefault(peer + ", same rate" * name.endswith("same rate"), {})[name] = ratio
        if peer in IN_JAX:
            fastest = found.setdefault("fastest in JAX", {})
            fastest[name] = min(ratio, fastest.get(name, ratio))
    return found


def main(wanted: list[str]) -> None:
    out = Path(os.environ.get("OUT") or "outputs/benchmark")
    out.mkdir(parents=True, exist_ok=True)
    rows: list[dict[str, Any]] = []
    versions: dict[str, str] = {}
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for name, sides in comparisons():
        if wanted and not re.search("|".join(wanted), name):
            continue
        timings = time_sides(sides)
        versions |= {side: timing.versions for side, timing in timings.items()}
        ours = timings.pop("ours")
        for peer, theirs in timings.items():
            print(table_row(name, peer, ours, theirs), flush=True)
            medians = {"ours_seconds": ours.median, "peer_seconds": theirs.median}
            details = {"ours_details": ours._asdict(), "peer_details": theirs._asdict()}
            rows.append({"name": name, "peer": peer} | medians | details)
        (out / "benchmark.json").write_text(json.dumps(rows, indent=2), encoding="utf-8")
    print()
    for side, described in versions.items():
        print(f"{side}: {described}")
    for peer, by_row in ratios(rows).items():
        mean, least = statistics.geometric_mean(by_row.values()), min(by_row.values())
        print(f"{peer}: geometric mean {mean:.1f}, least {least:.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
