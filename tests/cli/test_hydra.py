"""Hydra as its users know it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import submitit  # noqa: F401  (see test_command.py)
import yaml

import ris_jax
from ris_jax import presets
from ris_jax.cli.main import main
from tests import small
from tests.channel_files import links

SOLVE = [
    "solve",
    *(o for o in small.overrides() if o.startswith(("scenario.", "samples", "methods"))),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shown(capsys):
    def show(*arguments):
        assert main([*arguments, "--cfg", "job"]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return show


def test_cfg_job_shows_every_resolved_field(shown, capsys):
    config = shown("train", "scenario=rician", "surface=star", "objective.min_rate=1")
    assert (config["scenario"]["users"], config["agent"]["hidden"]) == (4, [128, 128])
    assert (config["surface"]["mode"], config["objective"]["min_rate"]) == ("splitting", 1)
    assert shown("train", "-p", "agent.hidden") == [64, 64]
    assert not list(Path().iterdir())


def test_a_field_that_nobody_typed_resolves(shown):
    config = shown(
        "solve",
        "scenario=rician",
        "scenario.antennas=${scenario.users}",
        "samples=${scenario.elements}",
    )
    assert (config["scenario"]["antennas"], config["samples"]) == (4, 100)
    assert (
        shown("train", "agent.anneal_steps=${steps}", "agent=ppo")["agent"]["anneal_steps"]
        == 409_600
    )


def test_evaluate_shows_its_config(small_run, capsys):
    assert (
        main(["evaluate", f"run={small_run.folder}", "scenario.elements=9", "--show-config"]) == 0
    )
    fields = json.loads(capsys.readouterr().out)["scenario"]
    assert (fields["elements"], fields["users"]) == (9, 2)


def test_hydras_own_folders_are_obeyed():
    assert main([*SOLVE, "hydra.run.dir=one/${scenario.surfaces}"]) == 0
    assert (
        main([*SOLVE, "-m", "seed=0,1", "hydra.sweep.dir=many", "hydra.sweep.subdir=s${seed}"]) == 0
    )
    found = sorted(str(path.parent) for path in Path().rglob("result.json"))
    assert found == ["many/s0", "many/s1", "one/2"]


def test_a_users_files_win_over_the_packages(shown):
    files = {
        "scenario/mmwave.yaml": "power_dbm: 45",
        "scenario/uav_blocked.yaml": "blocked: false\nelements: ${.slots}",
        "agent/td3.yaml": "batch_size: 7",
        "objective/sum_rate.yaml": "min_rate: 0.5",
        "tuned/downlink_structured.yaml": "\ufefftd3:\r\n  steps: 9000\r\n  agent: {decay: 1e-5}",
        "config.yaml": "another: program",
    }
    for name, text in files.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(text, encoding="utf-8", newline="")
    for typed in ([], ["scenario=mmwave", "agent=td3"]):
        config = shown("train", "--config-dir", "mine", "objective=sum_rate", *typed)
        agent = config["agent"]
        assert (config["scenario"]["power_dbm"], config["objective"]["min_rate"]) == (45, 0.5)
        assert (agent["batch_size"], agent["decay"], agent["hidden"]) == (7, 1e-5, [64, 64])
        assert config["steps"] == 9000
    site = shown("solve", "--config-dir", "mine", "scenario=uav_blocked")["scenario"]
    assert (site["blocked"], site["elements"]) == (False, 3000)


@pytest.mark.parametrize("name", presets.preset_names("experiment"))
def test_every_shipped_experiment_composes(name, capsys):
    heading = (presets.FOLDER / "experiment" / f"{name}.yaml").read_text().splitlines()[1].split()
    assert main([heading[2], f"+experiment={name}", "--show-config"]) == 0
    assert json.loads(capsys.readouterr().out)["scenario"]


def test_optuna_tunes_on_the_validation_score(small_run):
    fixed = [o for o in small.overrides(seed=0, lean=False) if not o.startswith("agent.learning")]
    assert (
        main(["train", "-m", "+experiment=tune_td3", "hydra.sweeper.n_trials=2", *fixed, "out=a"])
        == 0
    )
    runs = [ris_jax.load_result(path.parent) for path in Path("a").glob("*/result.json")]
    best = yaml.safe_load(Path("a/optimization_results.yaml").read_text())["best_value"]
    assert len(runs) == 2
    assert best == pytest.approx(max(run.validation_score for run in runs))
    assert best not in [run.methods["td3"]["mean"] for run in runs]


def test_folders_are_short_and_a_stored_or_narrower_sweep_resumes(small_run, capsys):
    shutil.copytree(small_run.folder, "sweep/the,long=name,of=format,1")
    assert main(["train", "-m", *small.overrides(), "seed=0,1", "out=sweep"]) == 0
    assert (
        main(
            [
                "train",
                "-m",
                *small.overrides(),
                "seed=0,1",
                "scenario.efficiency=1,0.5",
                "out=sweep",
            ]
        )
        == 0
    )
    assert capsys.readouterr().err.count("already finished") == 3
    names = [path.name for path in Path("sweep").iterdir() if path.is_dir()]
    assert len(names) == 4
    assert max(map(len, names)) <= 32


@pytest.mark.parametrize("obstacle", ["sweep", "sweep/multirun.yaml"])
def test_a_sweep_into_a_users_file_is_a_message(obstacle, capsys):
    Path(obstacle).parent.mkdir(exist_ok=True)
    Path(obstacle).write_text("mine")
    assert main([*SOLVE, "-m", "seed=0,1", "out=sweep"]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert Path(obstacle).read_text() == "mine"


def test_several_files_can_be_typed(tmp_path, shown):
    for name in ("direct", "bs_ris", "ris_user"):
        np.save(f"{name}.npy", links()[name])
    levels = ["scenario.power_dbm=0", "scenario.noise_dbm=0"]
    config = shown(
        "solve", "scenario=file", "scenario.path=[direct.npy, bs_ris.npy,ris_user.npy]", *levels
    )
    assert (len(config["scenario"]["path"]), config["scenario"]["draws"]) == (3, 8)


def test_the_surfaces_experiment_gives_each_the_same_total_power(shown):
    passive, active = (
        shown("solve", "+experiment=surfaces", f"surface={one}") for one in ("star", "active")
    )
    both_mw = sum(10 ** (active[part]["power_dbm"] / 10) for part in ("scenario", "surface"))
    assert both_mw == pytest.approx(10 ** (passive["scenario"]["power_dbm"] / 10), rel=1e-3)
