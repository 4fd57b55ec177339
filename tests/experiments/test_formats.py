"""Runs that released versions stored. Never regenerate the fixtures."""

import json
import shutil
from pathlib import Path

import pytest

import ris_jax
from ris_jax.experiments import checkpoints
from ris_jax.experiments.config import configure
from ris_jax.experiments.folder import claimed
from ris_jax.experiments.plans import Plan
from ris_jax.experiments.policies import reconfigure
from ris_jax.scenarios.rician import Rician
from tests import small

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format_*"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_run_is_reported_evaluated_and_continued(fixture, tmp_path, capsys):
    stored = ris_jax.load_result(shutil.copytree(fixture, tmp_path / "run"))
    assert [row["method"] for row in ris_jax.gather(stored.folder).rows] == list(stored.methods)
    again = ris_jax.evaluate(stored.folder, out=tmp_path / "again")
    for name, entry in stored.methods.items():
        assert again.methods[name]["mean"] == pytest.approx(entry["mean"], rel=1e-3)
    config = stored.summary["config"]
    with pytest.raises(ris_jax.InputError, match="bits belongs to the run"):
        ris_jax.train(run=stored.folder, bits=2)
    (stored.folder / "result.json").unlink()
    longer = ris_jax.train(run=stored.folder, steps=2 * config["steps"])
    assert longer.folder == stored.folder
    assert f"resuming at step {config['steps']}" in capsys.readouterr().err
    assert longer.summary["config"]["steps"] == 2 * config["steps"]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_run_is_found_by_its_config_and_keeps_its_episodes(
    fixture, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    stored = ris_jax.load_result(shutil.copytree(fixture, Path("outputs/train/any name")))
    longer = ris_jax.train(**stored.summary["config"] | {"steps": 80})
    assert longer.folder == stored.folder
    assert "begin again" not in capsys.readouterr().err
    names = checkpoints.read(stored.folder / "checkpoints" / "20")[0]
    assert not [name for name in names if "view" in name or "draw" in name]


def test_a_field_that_a_stored_run_lacks_has_its_old_default(small_run, tmp_path):
    folder = shutil.copytree(small_run.folder, tmp_path / "run")
    stored = json.loads((folder / "config.json").read_text())
    del stored["config"]["scenario"]["efficiency"]
    (folder / "config.json").write_text(json.dumps(stored))
    with pytest.raises(ris_jax.InputError, match=r"efficiency was 1\.0, now 0\.5"):
        ris_jax.train(**small.keywords(scenario={"efficiency": 0.5}), out=folder)
    assert ris_jax.train(**small.keywords(), out=folder).summary == small_run.summary


def test_episodes_of_another_layout_begin_again_and_learning_goes_on(
    small_run, tmp_path, monkeypatch, capsys
):
    folder = shutil.copytree(small_run.folder, tmp_path / "run")
    monkeypatch.setattr(checkpoints, "_layout", lambda names: 0)
    ris_jax.train(**small.keywords(steps=44, quiet=False), out=folder)
    said = capsys.readouterr().err
    assert "episodes begin again" in said
    assert "resuming at step 40" in said


def test_a_policy_keeps_the_focus_that_it_learned_with(tmp_path):
    with claimed(tmp_path / "new", Plan("train", configure("rician"))):
        (tmp_path / "new" / "policy.npz").touch()
    old = shutil.copytree(tmp_path / "new", tmp_path / "old")
    stored = json.loads((old / "config.json").read_text()) | {"format": 1}
    del stored["config"]["scenario"]["focus_steps"]
    (old / "config.json").write_text(json.dumps(stored))
    for run, steps in [(tmp_path / "new", 2), (old, 0)]:
        for scenario in (None, {"name": "mmwave", "surfaces": 1}, Rician()):
            assert reconfigure(run, scenario)[0].scenario.focusing == steps
