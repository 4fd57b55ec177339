"""A run is what its inputs were, and a policy is never scored on what it has seen."""

import json
import shutil
import sys

import numpy as np
import pytest

import ris_jax
from ris_jax import InputError
from ris_jax.experiments import digests, loop
from ris_jax.experiments.config import configure
from ris_jax.experiments.progress import Progress
from tests import small
from tests.channel_files import links, saved

DRAWS = 40
OWN_CLASSES = """
from ris_jax.agents.td3 import TD3
from ris_jax.scenarios.mmwave import MmWave

GAIN = 2.0

def louder(channels):
    # A comment.
    return channels.amplified(GAIN)

class Loud(MmWave):
    def channels(self, key):
        return louder(super().channels(key))

class Mine(TD3):
    def finish(self, key, weights, env, params):
        return weights
"""


def train(fields, **changes):
    return ris_jax.train(
        **small.keywords(samples=None, methods=[], **changes) | {"scenario": fields}
    )


@pytest.fixture(scope="module")
def on_file(tmp_path_factory):
    folder, (direct, *hops) = tmp_path_factory.mktemp("file"), links(DRAWS).values()
    arrays = {"Hd": direct, "bs_ris": hops[0], "ris_user": hops[1], "w": np.array([1.0, 2.0])}
    fields = saved(folder, arrays, direct="Hd:skn", weights="w")
    return train(fields, out=folder / "run"), arrays


def test_other_channels_under_the_same_name_are_another_run(on_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fields = saved(tmp_path, links(DRAWS), weights=[1, 2])
    first, explicit = train(fields), train(fields, out="run")
    saved(tmp_path, links(DRAWS))
    assert train(fields).folder == first.folder
    saved(tmp_path, {name: 3 * link for name, link in links(DRAWS).items()})
    second = train(fields)
    assert second.folder != first.folder
    assert second.methods["td3"]["mean"] > first.methods["td3"]["mean"] + 2
    with pytest.raises(InputError, match=r"other channels than the file has now.*overwrite=true"):
        train(fields, out="run")
    assert ris_jax.load_result("run").summary == explicit.summary
    again = train(fields, out="run", overwrite=True)
    assert again.methods["td3"]["mean"] == second.methods["td3"]["mean"]
    sweep = ris_jax.gather("outputs")
    assert (sweep.fields, len(sweep.rows)) == (["data"], 2)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("GAIN = 2.0", "GAIN = 3.0", True),
        ("channels.amplified(GAIN)", "channels.amplified(1 / GAIN)", True),
        ("return louder(super().channels(key))", "return super().channels(key)", True),
        ("return weights", "return dict(weights)", True),
        ("# A comment.", "# Another,\n    # and longer.", False),
    ],
)
def test_an_edit_of_ones_own_code_is_noticed(old, new, changed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def digest(text):
        (tmp_path / "own_classes.py").write_text(text)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        found = digests.input_digests(configure("own_classes.Loud", "own_classes.Mine"))
        del sys.modules["own_classes"]
        return found

    before, after = digest(OWN_CLASSES), digest(OWN_CLASSES.replace(old, new))
    assert digests.changed_inputs(before, after) == ["code"] * changed
    assert digests.changed_inputs(before | {"python": "another"}, after) == ["code"] * changed


def test_a_run_of_other_code_is_refused(small_run, tmp_path):
    folder = shutil.copytree(small_run.folder, tmp_path / "run")
    stored = json.loads((folder / "config.json").read_text())
    stored["inputs"] = {"python": "another", "source": "0"}
    (folder / "config.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="other code than your classes"):
        ris_jax.train(**small.keywords(), out=folder)


def test_an_interrupted_extension_leaves_the_old_policy_its_own_steps(
    small_run, tmp_path, monkeypatch
):
    def interrupt(self, message):
        if message.startswith("scoring"):
            raise KeyboardInterrupt

    folder = shutil.copytree(small_run.folder, tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "say", interrupt)
        with pytest.raises(KeyboardInterrupt):
            ris_jax.train(**small.keywords(steps=80), out=folder)
    again = ris_jax.evaluate(folder, out=tmp_path / "again")
    assert again.summary["config"]["steps"] == 40
    assert again.methods["td3"]["mean"] == small_run.methods["td3"]["mean"]


@pytest.mark.parametrize(
    ("agent", "least"), [("td3", 2048), ({"name": "td3", "updates": 1}, 2112), ("dqn", 1024)]
)
def test_a_run_that_would_make_no_update_is_refused(agent, least, tmp_path, compilations):
    with pytest.raises(InputError, match=f"would make no update.*first learns at step {least}"):
        ris_jax.train(agent=agent, steps=least - 64, out=tmp_path / "run")
    assert not compilations
    assert not (tmp_path / "run").exists()
    loop.check_trainable([configure(agent=agent, steps=least - 63)])


@pytest.mark.parametrize("case", ["a larger share", "another split", "the file", "a shuffled copy"])
def test_only_held_out_draws_of_the_training_data_are_scored(on_file, tmp_path, case):
    (run, arrays), order = on_file, np.random.default_rng(1).permutation(DRAWS)
    copy = {name: array[order] if array.ndim > 1 else array for name, array in arrays.items()}
    own = run.summary["config"]["scenario"]["path"]
    fields = {
        "a larger share": {"test_fraction": 0.8},
        "another split": {"split_seed": 5},
        "the file": {"path": own, "power_dbm": 30, "noise_dbm": 30},
        "a shuffled copy": saved(tmp_path, copy, "v5 ü.mat"),
    }[case]
    result = ris_jax.evaluate(run.folder, fields, methods=[], out=tmp_path / "out")
    scored = result.summary["split"]["test_draws"]
    scored = order[scored] if case == "a shuffled copy" else scored
    assert sorted(scored) == run.summary["split"]["test_draws"]
    assert result.methods["td3"]["mean"] == pytest.approx(run.methods["td3"]["mean"], rel=1e-5)
    assert "only its held-out draws are scored" in repr(result)


def test_a_new_file_keeps_the_runs_layout_and_brings_its_own_weights(on_file, tmp_path):
    direct, *hops = links(8, seed=1).values()
    arrays = {"Hd": direct, "bs_ris": hops[0], "ris_user": hops[1], "w": np.array([5.0, 7.0])}
    result = ris_jax.evaluate(
        on_file[0].folder, saved(tmp_path, arrays), methods=[], out=tmp_path / "out"
    )
    fields = result.summary["config"]["scenario"]
    assert (fields["direct"], fields["weights"], result.summary["samples"]) == ("Hd:skn", [5, 7], 8)
    assert not result.summary["caveats"]
    del arrays["Hd"]
    with pytest.raises(InputError, match="has no variable 'Hd'"):
        ris_jax.evaluate(on_file[0].folder, saved(tmp_path, arrays))


def test_a_policy_from_a_file_loads_once_the_file_is_gone(on_file, tmp_path):
    run, arrays = on_file
    folder = shutil.copytree(run.folder, tmp_path / "run")
    text = (folder / "result.json").read_text().replace("a.npz", "gone.npz")
    (folder / "result.json").write_text(text)
    rows = run.summary["split"]["test_draws"]
    design = ris_jax.load_policy(folder)([arrays[name][rows] for name in list(arrays)[:3]])
    np.testing.assert_allclose(design.precoder, run.solution()["td3_precoder"], atol=1e-4)
