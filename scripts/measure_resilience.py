"""Measures what long runs rely on: kills, the compilation cache, and flat memory.

Usage: python scripts/measure_resilience.py kills|cache|memory
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ris_jax.cli.main import main
from ris_jax.experiments import checkpoints
from ris_jax.experiments.config import configure

COMMAND = [sys.executable, "-c", "from ris_jax.cli.main import main; raise SystemExit(main())"]
SMALL = ["scenario.elements=8", "scenario.antennas=4", "samples=16", "methods=[]"]
TIMED_MAIN = """
import json, sys, jax
from ris_jax.cli.main import main
spent = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: event.endswith("backend_compile_duration") and spent.append(seconds)
)
main()
print(json.dumps(sum(spent)))
"""


def kills(work: Path, count: int = 20) -> None:
    """Kill `count` runs, each at its own random moment, and compare each with one never killed."""
    arguments = ["train", *SMALL, "steps=32000", "eval_every=6400"]
    command = [*COMMAND, *arguments]
    assert main([*arguments, f"out={work / 'whole'}"]) == 0
    chance, same, during_save = random.Random(0), 0, 0
    for trial in range(count):
        folder = work / str(trial)
        saves = folder / "checkpoints"
        with subprocess.Popen([*command, f"out={folder}"], stderr=subprocess.DEVNULL) as job:
            reached = chance.randrange(400)
            while max(checkpoints.saved_iterations(saves), default=-1) < reached:
                time.sleep(0.005)
            # Every other kill waits for a save to begin; chance alone would miss most of them.
            while trial % 2 and job.poll() is None and not any(saves.glob("*tmp*")):
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.03 if trial % 2 else 0.2))
            job.kill()
        assert job.returncode == -9, "the run ended before it was killed"
        during_save += any(saves.glob("*tmp*"))
        assert main([*arguments, f"out={folder}"]) == 0
        same += _stored(folder) == _stored(work / "whole")
        print(f"{trial + 1} kills, {during_save} during a save, {same} end bit for bit", flush=True)


def cache(work: Path) -> None:
    """Seconds in the compiler, or reading its cache, for two identical launches."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(work / "cache")}
    for launch in ("first", "second"):
        command = [sys.executable, "-c", TIMED_MAIN, "train", "steps=6400", "samples=16"]
        printed = subprocess.check_output([*command, f"out={work / launch}"], env=environment)
        print(f"{launch} launch: {json.loads(printed.splitlines()[-1]):.1f} s compiling")


def memory(work: Path) -> None:
    """Resident memory at each tenth of a DQN run ten times the default length. Linux only."""
    steps = 10 * configure(agent="dqn").settings.steps
    command = [*COMMAND, "train", "agent=dqn", *SMALL, f"steps={steps}", f"out={work}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert job.stderr
        resident = [
            int(Path(f"/proc/{job.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            for line in job.stderr
            if line.startswith("step")
        ]
    tenths = np.array_split(np.array(resident[1:]) / 2**20, 10)
    print("median MiB in each tenth:", *(f"{np.median(part):.0f}" for part in tenths))


def _stored(folder: Path) -> dict[str, bytes]:
    saves = folder / "checkpoints"
    state, _ = checkpoints.read(saves / str(checkpoints.saved_iterations(saves)[0]))
    with np.load(folder / "policy.npz") as policy:
        return {name: array.tobytes() for name, array in {**state, **policy}.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"kills": kills, "cache": cache, "memory": memory}[sys.argv[1]](Path(scratch))
