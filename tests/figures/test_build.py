"""A sample of the quick budget, through the command."""

import csv
import shutil

import pytest

import ris_jax
from ris_jax.cli.main import main
from ris_jax.experiments.folder import RESULT
from ris_jax.experiments.writing import locked
from ris_jax.figures import runs
from ris_jax.figures.building import planned
from ris_jax.presets import USER_FOLDERS


def finished_at(folder):
    return {path.parent: path.stat().st_mtime_ns for path in folder.rglob(RESULT)}


def test_runs_that_results_call_for_are_made_and_a_held_piece_is_shared(tmp_path, monkeypatch):
    (figure,) = planned("mmwave_delay", "quick", tmp_path)[1]
    (lock, (first, second, third, *_)), *_ = runs.pieces(figure.runs).items()
    made = []
    monkeypatch.setattr(runs, "_make", lambda run, _: made.append(run))
    with locked(lock), locked(lock.with_name(first.folder.name)):
        runs.make_runs(lambda: [first, second, *[third] * len(made)], None)
    assert made == [second, third]


# One form, with the solver that compiles soonest.
SMALLER = """
axes:
  form:
    paper, fixed draws: {best_solver: random_zf}
    paper, unseen draws: {only: []}
  series:
    ao_multistart: {method: random_zf}
"""


def test_a_figure_is_built_shared_resumed_and_sent_to_a_cluster(
    tmp_path, compilations, monkeypatch
):
    (tmp_path / "figure").mkdir()
    (tmp_path / "figure" / "mmwave_delay.yaml").write_text(SMALLER)
    monkeypatch.setenv(USER_FOLDERS, str(tmp_path))
    out = tmp_path / "fig [1], é"
    command = ["figure", "name=mmwave_delay", "budget=quick", f"out={out}"]
    assert main([*command, "workers=2"]) == 0
    assert not compilations
    assert not list(out.rglob("checkpoints"))
    with (out / "mmwave_delay.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    (figure,) = planned("mmwave_delay", "quick", out)[1]
    for row, cell in zip(rows, figure.cells, strict=True):
        means = [ris_jax.load_result(run.folder).methods[cell.method]["mean"] for run in cell.runs]
        assert float(row["mean"]) == pytest.approx(sum(means) / len(means))
    before = finished_at(out)

    lost = figure.runs[-1].folder
    shutil.rmtree(lost)
    with (
        locked(lost / ".lock"),
        pytest.raises(ris_jax.InputError, match=r"mmwave_delay is not drawn: .* unfinished"),
    ):
        ris_jax.figure("mmwave_delay", out=out)
    (out / "mmwave_delay.png").unlink()
    assert main([*command, "cluster=local", "workers=1"]) == 0
    assert (out / "mmwave_delay.png").exists()
    assert not compilations
    after = finished_at(out)
    assert [folder for folder in before if before[folder] != after[folder]] == [lost]
    with (out / "mmwave_delay.csv").open(encoding="utf-8") as file:
        for old, new in zip(rows, csv.DictReader(file), strict=True):
            # The remade run was compiled with other options, so it rounds differently.
            for column in ("mean", "low", "high"):
                assert float(new.pop(column)) == pytest.approx(float(old.pop(column)), rel=0.02)
            assert new == old
