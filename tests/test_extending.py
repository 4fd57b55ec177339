"""Runs the blocks of docs/extending.md."""

import contextlib
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import ris_jax
from ris_jax.cli.main import main
from tests import small

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
*FILES, COMMAND = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for text in FILES:
        path = folder / text.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder


def test_all_the_pieces_train_alike_from_python_and_from_the_command(folder):
    with contextlib.chdir(folder):
        runpy.run_path("experiment.py")
        assert main(shlex.split(COMMAND.replace("\\\n", ""))[2:]) == 0
    weights = small.weights(folder / "b")
    small.assert_same(small.weights(folder / "a"), weights)
    # The gated actor, on the two features of the sparse observation.
    assert weights["params.Dense_1.kernel"].shape == (1, 2, 64)
    result = ris_jax.load_result(folder / "b")
    means = {name: entry["mean"] for name, entry in result.methods.items()}
    assert result.summary["metric"] == "worst_rate"
    assert means["ao"] > means["best_of_64"] > means["mirror"] > 0
    assert means["td3"] > means["mirror"]
    assert not any(entry["violations"] for entry in result.methods.values())
    reflection = result.solution()["td3_reflection"]
    np.testing.assert_array_equal(reflection[..., ::2], reflection[..., 1::2])


def test_the_objective_alone_is_solved_on_the_guo_file(folder, reference_data):
    axes = {"direct": "Hd:kns", "bs_ris": "G:mns", "ris_user": "Hr:kms"}
    file = {"name": "file", "path": reference_data / "guo2020_channels.mat", **axes}
    file |= {"power_dbm": 40, "noise_dbm": 30}
    result = ris_jax.solve(file, objective="fairness.Fairness", methods="ao", out=folder / "guo")
    # `ao_multistart` is at least this, and the exact precoder of `max_min` gets 3.03.
    assert result.methods["ao"]["mean"] >= 2.9
