"""Runs that released versions stored. Never regenerate the fixtures."""

import shutil
from pathlib import Path

import pytest

import ris_jax

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format_*"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_run_is_reported_evaluated_and_continued(fixture, tmp_path, capsys):
    stored = ris_jax.load_result(shutil.copytree(fixture, tmp_path / "run"))
    assert [row["method"] for row in ris_jax.gather(stored.folder).rows] == list(stored.methods)
    again = ris_jax.evaluate(stored.folder, out=tmp_path / "again")
    for name, entry in stored.methods.items():
        assert again.methods[name]["mean"] == pytest.approx(entry["mean"], rel=1e-3)
    config = stored.summary["config"]
    longer = ris_jax.train(**config | {"steps": 2 * config["steps"]}, out=stored.folder)
    assert f"resuming at step {config['steps']}" in capsys.readouterr().err
    assert longer.summary["config"]["steps"] == 2 * config["steps"]
