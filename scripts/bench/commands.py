"""Whole commands beside a release: ``python -m scripts.bench.commands ITS_RIS_JAX [PATTERN ...]``.

The two take turns, each in a new process and folder. A pattern picks the rows that it is found in.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OURS = Path(sys.executable).with_name("ris-jax")
ROUNDS, ENOUGH_SECONDS = 3, 80
"""A row that has taken so long gets no further round."""
COMMANDS = (
    "train",
    "solve",
    "solve -m scenario.elements=20,40,60,80",
    "train scenario=uav",
    "train scenario=secure",
    "figure name=all budget=quick",
)
ALSO_WARM = ("solve",)


def timed(program: Path, command: str, work: Path, out: str) -> tuple[float, str]:
    """The seconds that it takes with the cache in `work`, and its first method's mean."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(work / "cache")}
    arguments, began = [program, *command.split(), f"out={out}"], time.perf_counter()
    done = subprocess.run(arguments, env=environment, cwd=work, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, result = time.perf_counter() - began, work / out / "result.json"
    if not result.exists():
        return seconds, ""
    methods = json.loads(result.read_text(encoding="utf-8"))["methods"]
    name = "ao_multistart" if command == "solve" else next(iter(methods))
    return seconds, f"{name} {methods[name]['mean']:.4g}"


def gymnasium_steps(released: Path) -> None:
    script = Path(__file__).with_name("gym_steps.py")
    sides = [
        json.loads(subprocess.check_output([program.with_name("python"), script]))
        for program in (OURS, released)
    ]
    print("\n| Gymnasium step | ours (µs) | release (µs) | ratio |\n" + "|---" * 4 + "|")
    for name in sides[0]:
        ours, theirs = (side[name] for side in sides)
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


def main(released: Path, wanted: list[str]) -> None:
    print("| command | cache | ours (s) | release (s) | ratio | check |\n" + "|---" * 6 + "|")
    for command in COMMANDS:
        if wanted and not re.search("|".join(wanted), command):
            continue
        caches = ("cold", "warm") if command in ALSO_WARM else ("cold",)
        found: dict[tuple[Path, str], list[tuple[float, str]]] = {}
        enough = time.monotonic() + ENOUGH_SECONDS
        for program in (OURS, released) * ROUNDS:
            if program == OURS and time.monotonic() > enough:
                break
            with tempfile.TemporaryDirectory() as work:
                for cache in caches:
                    run = timed(program, command, Path(work), cache)
                    found.setdefault((program, cache), []).append(run)
        for cache in caches:
            sides = found[OURS, cache], found[released, cache]
            ours, theirs = (statistics.median(seconds for seconds, _ in side) for side in sides)
            checks = ", ".join(filter(None, (side[0][1] for side in sides)))
            cells = f"`{command}`", cache, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"
            print(f"| {' | '.join(cells)} | {checks} |", flush=True)
    if re.search("|".join(wanted), "gymnasium"):
        gymnasium_steps(released)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
