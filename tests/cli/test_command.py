import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# Its import closes absl's log stream unless that is sys.stderr, which it is not under capsys.
import submitit  # noqa: F401

from ris_jax.cli.main import main
from tests import small

COMMAND = str(Path(sys.executable).with_name("ris-jax"))
SOLVE = [
    "solve",
    *(o for o in small.overrides() if o.startswith(("scenario.", "samples", "methods"))),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fly", "unknown command 'fly'"),
        ("train colour=red", "unknown field 'colour'"),
        ("train scenario.elemnts=4", "did you mean 'scenario.elements'"),
        ("train agent.hidden=[0]", "agent.hidden must be"),
        ("train scenario=mars", "unknown scenario 'mars'"),
        ("train mmwave", "not of the form field=value"),
        ("solve scenario.users=0", "scenario.users must be a whole number (at least 1), not 0"),
        ("solve scenario.power_dbm=nan", "scenario.power_dbm must be a number"),
        ("solve scenario.weights=[1,2]", "2 values for 4 users"),
        ("solve scenario.columns=7", "does not divide"),
        ("solve scenario.elements=1e9", "past the limits"),
        ("solve bits=0", "bits must be"),
        ("solve bits=1.5", "bits must be"),
        ("solve bits=1,2", "bits=1,2"),
        ("solve samples=0", "samples must be"),
        ("solve methods=[oa]", "unknown method 'oa'"),
        ("solve steps=10", "steps applies only to train"),
        (
            "solve scenario=file scenario.path=a.mat",
            "give scenario.power_dbm and scenario.noise_dbm",
        ),
        (
            "solve scenario=file scenario.path=a.mat scenario.power_dbm=0 scenario.noise_dbm=0",
            "there is no file",
        ),
        ("train agent=dqn scenario.formulation=paper", "bits must be from 1 to 8"),
        ("train agent=direct scenario.formulation=paper", "cannot act"),
        ("train cluster=local bits=1,2", "add -m"),
        ("evaluate", "needs run=DIR"),
        ("evaluate run=nowhere", "nowhere is not a folder"),
        ("figure", "needs name=NAME"),
        ("figure name=uav_path", "did you mean 'uav_paths'"),
        ("figure name=all budget=huge", "unknown budget 'huge'"),
        ("figure name=all workers=0", "workers must be"),
        ("figure name=all seeds=2", "seeds does not apply to figure"),
        ("figure name=nothing cluster=local", "unknown figure 'nothing'"),
        ("figure name=all,uav_paths cluster=local", "add -m"),
        ("train name=all", "unknown field 'name'"),
        ("report runs=.", "there is no run"),
        ("report runs=. bits=2", "bits does not apply to report"),
    ],
)
def test_bad_input_ends_in_one_message_before_compiling(arguments, cause, capsys, compilations):
    assert main(arguments.split()) == 1
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not compilations
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```yaml\nname: pasted\n```\n", 'pasted.yaml", line 1'), ("", "pasted.yaml is empty")],
)
def test_broken_yaml_is_named(text, cause, capsys):
    Path("mine/scenario").mkdir(parents=True)
    Path("mine/scenario/pasted.yaml").write_text(text)
    assert main(["solve", "--config-dir", "mine", "scenario=pasted"]) == 1
    assert cause in capsys.readouterr().err


def test_help_names_every_choice_without_loading_jax():
    script = "from ris_jax.cli.main import main; main(['--help']); import sys; print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"train", "report", "mmwave,", "dqn,"} <= set(words)
    assert "jax" not in words


@pytest.mark.parametrize("arguments", ["solve --show-config", "--help"])
def test_a_reader_that_has_had_enough_ends_it_quietly(arguments, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, contextlib.redirect_stdout(pipe):
        assert main(arguments.split()) == 128 + signal.SIGPIPE
    assert not capsys.readouterr().err


def test_typed_fields_beat_the_tuned_ones(capsys):
    shown = []
    for typed in ([], ["agent.batch_size=7", "steps=1e3"]):
        assert main(["train", "agent=dqn", "bits=2", "--show-config", *typed]) == 0
        shown.append(json.loads(capsys.readouterr().out))
    tuned, typed = shown
    assert typed == tuned | {"steps": 1000, "agent": tuned["agent"] | {"batch_size": 7}}


def test_train_equals_the_python_call_and_a_path_stays_text(small_run, capsys):
    out = "résultats [1], ${x} $(y)/007"
    assert main(["train", *small.overrides(), f"out={out}"]) == 0
    small.assert_same(small.weights(Path(out)), small.weights(small_run.folder))
    assert "95% interval" in capsys.readouterr().out
    written = {path.name for path in Path(out).iterdir()}
    assert {"result.json", "solution.npz", "learning_curve.csv", "learning_curve.png"} <= written
    assert main(["evaluate", f"run={out}", "scenario.power_dbm=70", "out=again"]) == 0
    assert json.loads(Path("again/result.json").read_text())["config"]["scenario"]["users"] == 2


def test_a_longer_sweep_resumes_a_shorter_one(small_run, capsys):
    sweep = ["train", "-m", *small.overrides(), "out=sweep"]
    assert main([*sweep, "seed=0,1"]) == 0
    assert main([*sweep, "seed=2,1,0"]) == 0
    assert capsys.readouterr().err.count("already finished") == 2
    assert len(list(Path("sweep").glob("*/result.json"))) == 3


def test_the_local_launcher_runs_a_sweep_and_report_lists_its_failure(capsys):
    assert main([*SOLVE, "-m", "cluster=local", "scenario.efficiency=1,2", "out=sweep"]) == 1
    assert "scenario.efficiency must be" in capsys.readouterr().err
    assert main(["report", "runs=sweep", "out=report"]) == 0
    with Path("report/results.csv").open() as file:
        assert [row["method"] for row in csv.DictReader(file)] == ["random_zf"]
    assert "failed | scenario.efficiency must be" in Path("report/results.md").read_text()


def test_a_cluster_without_a_sweep_runs_one_job_in_out_itself():
    assert main([*SOLVE, "cluster=local", "out=one"]) == 0
    assert Path("one/result.json").exists()
    assert list(Path("one/.submitit").rglob("*.out"))


def test_sigterm_saves_and_the_same_command_resumes(small_run):
    arguments = small.overrides(steps=10**8, eval_every=2000, out="run")
    reached = []
    for number in (signal.SIGTERM, signal.SIGKILL):
        with subprocess.Popen(
            [COMMAND, "train", *arguments], stderr=subprocess.PIPE, text=True
        ) as job:
            lines = [next(job.stderr) for _ in range(3)]
            os.kill(job.pid, number)
            reached.append("".join([*lines, *job.stderr]))
        assert job.returncode == -number
    step = reached[0].partition("stopped and saved at step ")[2].partition(";")[0]
    assert f"resuming at step {step}\n" in reached[1]
