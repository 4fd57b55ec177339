"""The notebook on pilots runs beside that scenario's tests, whose programs it shares."""

import os

import nbformat
from nbclient import NotebookClient

import ris_jax
from tests import notebooks, small

SMALL = small.keywords()
del SMALL["scenario"]["power_dbm"]
FEW = {"samples": 8, "validation_samples": 8, "methods": []}
TREE = {"feature_depth": 1, "decision_depth": 1, "pruning_episodes": 8, "rule_rounds": 1}


def test_each_is_stored_without_outputs_and_has_a_test():
    stems = [path.stem for path in notebooks.FOLDER.glob("*.ipynb")]
    tests = "".join(path.read_text() for path in notebooks.FOLDER.parent.glob("tests/**/*.py"))
    for stem in stems:
        assert not any(cell.get("outputs") for cell in notebooks.read(stem).cells)
        assert f'"{stem}"' in tests
    assert stems


def test_the_first_run(tmp_path, capsys):
    notebooks.run("1_first_run", tmp_path, **SMALL)
    assert "power in W: 1.0\nmoduli: [1.]" in capsys.readouterr().out


def test_the_kernels(tmp_path):
    names = notebooks.run("2_kernels", tmp_path)
    assert names["history"][:, 0].mean() < names["history"][:, -1].mean()


def test_the_sweep(tmp_path):
    assert len(notebooks.run("3_sweep", tmp_path, **SMALL)["sweep"].rows) == 6


def test_the_tree(tmp_path):
    smaller = {"agent": TREE | {"axis_steps": 0}, "steps": 2560, **FEW}
    folder = notebooks.run("4_decision_tree", tmp_path, **smaller)["folder"]
    assert (tmp_path / folder / "path.png").exists()


def test_ones_own_channels(tmp_path):
    notebooks.run("5_your_channels", tmp_path, steps=1280, **FEW | {"samples": None})
    assert ris_jax.load_result(tmp_path / "outputs/mine_trained").methods["dqn"]["mean"] > 0


def test_ones_own_objective_in_a_kernel_where_it_has_no_file(tmp_path, monkeypatch):
    smaller = {"scenario": {"elements": 4, "users": 2, "focus_steps": 0}, "refine": 0, **FEW}
    smaller |= {"agent": {"width": 4, "depth": 1, "environments": 4}, "steps": 8}
    notebook = notebooks.read("6_your_objective")
    first = f"from tests import notebooks\nnotebooks.shrinking(**{smaller}).start()"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
    monkeypatch.setenv("PYTHONPATH", str(notebooks.FOLDER.parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    fair, greedy = (ris_jax.load_result(tmp_path / "outputs" / one) for one in ("fair", "greedy"))
    assert fair.methods["ao"]["min_rate"]["mean"] > greedy.methods["ao"]["min_rate"]["mean"]
