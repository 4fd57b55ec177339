"""Launchers, signals and the compilation cache. Slurm here is a stand-in on the PATH."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import submitit
from compression import zstd

from ris_jax.cli import cache
from ris_jax.cli.main import main
from ris_jax.cores import core_count
from tests import small

COMMAND = str(Path(sys.executable).with_name("ris-jax"))
SOLVE = ["solve", *(o for o in small.overrides() if o.startswith(("scenario.", "samples")))]
SPY = """
import json, os, time
import numpy as np

def spy(problem):
    np.asarray(problem.channels.direct)
    with open("seen.jsonl", "a") as file:
        print(json.dumps([os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], time.time()]), file=file)
    return np.zeros((3, 2)), np.zeros((2, 4))
"""
SLURM = {
    "scontrol": "echo 'MaxArraySize            = 2'",
    "srun": "",
    "sbatch": 'cat "$1" >> scripts.txt; echo >> n; echo "Submitted batch job 7$(wc -l < n)"',
    "sacct": 'echo "JobID|State|NodeList"; for id in 71_0 71_1 72; do echo "$id|$STATE|node"; done',
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("STATE", "FAILED")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)


def started(*arguments):
    """In a process group of its own, as a terminal starts a command."""
    return subprocess.Popen(
        [COMMAND, *arguments], stderr=subprocess.PIPE, text=True, process_group=0
    )


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_local_jobs_take_turns_and_keep_to_the_visible_gpus(monkeypatch):
    Path("watch.py").write_text(SPY)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    sweep = ["-m", "cluster=local", "cluster.parallel_jobs=1", "seed=0,1", "methods=[watch.spy]"]
    assert main([*SOLVE, *sweep, "out=sweep"]) == 0
    pids, visible, times = zip(
        *map(json.loads, Path("seen.jsonl").read_text().splitlines()), strict=True
    )
    first = min(path.stat().st_mtime for path in Path("sweep").glob("*/result.json"))
    second_began = max(path.stat().st_mtime for path in Path("sweep").rglob("*_submitted.pkl"))
    assert (len(set(pids)), set(visible)) == (2, {"3"})
    assert times[0] < first < second_began


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_makes_local_jobs_save_and_stop(number, small_run):
    def log():
        return "".join(path.read_text() for path in Path("run").rglob("*.err"))

    with started(
        "train", *small.overrides(steps=10**8, eval_every=400), "cluster=local", "out=run"
    ) as job:
        wait_until(lambda: log().count("validation") > 1)
        os.killpg(job.pid, number)
        job.wait(100)
    step = int(log().partition("stopped and saved at step ")[2].partition(";")[0].replace(",", ""))
    assert Path("run/checkpoints", str(step // 4)).is_dir()
    assert "goes on" not in log()
    with pytest.raises(ProcessLookupError):
        os.killpg(job.pid, 0)


def test_slurm_arrays_are_split_and_every_dead_job_is_waited_for(slurm, capsys):
    assert main([*SOLVE, "-m", "seed=0,1,2", "cluster=slurm", "cluster.cpus=3", "out=sweep"]) == 1
    said, scripts = capsys.readouterr().err, Path("scripts.txt").read_text()
    assert all(f"job {one} ended without a result" in said for one in ("71_0", "71_1", "72"))
    assert scripts.count("--array=0-1") == 1
    assert (
        sum("--cpus-per-task=3" in line for line in scripts.splitlines() if line.startswith("srun"))
        == 2
    )


def test_ctrl_c_says_how_to_stop_the_slurm_jobs(slurm, monkeypatch):
    monkeypatch.setenv("STATE", "RUNNING")
    with started(*SOLVE, "-m", "seed=0,1", "cluster=slurm", "out=sweep") as job:
        assert "as Slurm job 71" in next(job.stderr)
        job.send_signal(signal.SIGINT)
        assert "scancel 71" in job.stderr.read()
    assert job.returncode == 130


def test_a_figures_failed_runs_are_not_made_on_the_login_node(slurm, capsys, compilations):
    assert main(["figure", "name=mmwave_delay", "cluster=slurm", "workers=2", "out=fig"]) == 1
    assert "mmwave_delay is not drawn" in capsys.readouterr().err
    assert not compilations


def test_ctrl_c_during_start_up_is_one_line():
    with started("solve", "out=run") as job:
        wait_until(lambda: "jaxlib" in Path(f"/proc/{job.pid}/maps").read_text())
        job.send_signal(signal.SIGINT)
        assert job.stderr.read() == "ris-jax: error: interrupted\n"


def test_ctrl_c_ends_a_solver_that_would_run_for_hours_on_every_core(monkeypatch):
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES")
    Path("slow.py").write_text(
        "import jax, jax.numpy as jnp\n"
        "def endless(problem):\n"
        "    print(len(jax.devices('cpu')), file=open('devices', 'w'), flush=True)\n"
        "    jax.debug.callback(lambda: open('began', 'w').close())\n"
        "    x = jax.lax.while_loop(lambda x: x < 2, jnp.sin, problem.weights[0])\n"
        "    return x * jnp.ones((3, 2)), jnp.ones((2, 4))\n"
    )
    with started(*SOLVE, "methods=[slow.endless]", "out=run") as job:
        try:
            wait_until(Path("began").exists)
            job.send_signal(signal.SIGINT)
            assert job.wait(60) == 130
        finally:
            job.kill()
    assert int(Path("devices").read_text()) == core_count()


def test_the_cache_drops_cut_entries_and_then_the_oldest(tmp_path):
    whole = zstd.compress(os.urandom(1000))
    for age, (name, stored) in enumerate(
        {"new": whole, "old": whole, "cut": whole[:500], "empty": b""}.items()
    ):
        (tmp_path / f"{name}-cache").write_bytes(stored)
        os.utime(tmp_path / f"{name}-cache", (100 - age, 100 - age))
    cache.shrink(tmp_path, 3000)
    cache.drop_damaged(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*-cache")) == ["new-cache", "old-cache"]
    os.utime(tmp_path / "old-cache", (0, 0))
    cache.shrink(tmp_path, 1500)
    assert [path.name for path in tmp_path.glob("*-cache")] == ["new-cache"]
