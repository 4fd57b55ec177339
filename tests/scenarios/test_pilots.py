import re
from pathlib import Path

import jax
import numpy as np
import pytest

import ris_jax
from ris_jax import InputError, physics, solvers
from ris_jax.environment import Guess, Strategy
from ris_jax.experiments.config import build_scenario, configure
from ris_jax.experiments.evaluation import load_chunk
from ris_jax.scenarios.downlink.pilots import Following
from ris_jax.solvers.listening import converse
from tests import channel_files, notebooks, oracle

PAGE = (Path(__file__).parents[2] / "docs" / "pilots.md").read_text(encoding="utf-8")
DEPLOYING, OWN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
DRAWS = 128
METHODS = ["blind", "lmmse", "lmmse_designed", "position_filter", "random_zf"]
SMALLER = {
    "scenario": {"name": "pilots", "pilots": 15, "solver_tolerance": 3e-3},
    "agent": {"name": "direct", "environments": 8, "signatures": 64, "width": 8, "depth": 1},
    **{"steps": 80, "samples": DRAWS, "validation_samples": DRAWS, "quiet": True, "lean": True},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return ris_jax.train(**SMALLER, methods=METHODS, out=tmp_path_factory.mktemp("pilots") / "run")


def means(result):
    return {name: entry["mean"] for name, entry in result.methods.items()}


def stored_draws(result):
    experiment = configure("pilots", learns=False)
    return load_chunk(experiment.scenario, experiment.test_key, np.arange(DRAWS)).problems.true


def test_the_estimators_get_the_published_and_the_reference_rates(run):
    found = means(run)
    assert found["lmmse"] == pytest.approx(3.361, abs=0.25)
    assert found["lmmse_designed"] == pytest.approx(4.28, abs=0.25)
    assert min(found["position_filter"], found["direct"]) > found["lmmse_designed"] + 0.3
    oracle.assert_rescored(run, jax.device_get(stored_draws(run)))


def test_a_method_that_sees_the_channel_is_marked(run):
    assert run.methods["random_zf"]["kind"] == "reference"
    assert "random_zf is a reference that knows the true channel" in str(run)


def test_with_the_uplink_60_db_weaker_nobody_beats_one_that_never_listens(run, tmp_path):
    deaf = ris_jax.evaluate(run.folder, {"uplink_power_dbm": -45}, out=tmp_path, quiet=True)
    found = means(deaf)
    assert found["blind"] == pytest.approx(means(run)["blind"])
    assert deaf.summary["best_solver"] != "random_zf"
    for name in ("direct", "lmmse", "lmmse_designed", "position_filter"):
        assert found[name] < found["blind"] + 0.25, name


def test_an_answer_is_the_channel_plus_the_stated_noise():
    class Echo(solvers.Listener):
        def estimate(self, heard):
            return heard

        def design(self, key, heard):
            return heard

    fields = {"name": "pilots", "elements": 4, "pilots": 1500}
    scenario, key = build_scenario(fields, bits=1), jax.random.key(0)

    def exchange():
        true = scenario.channels(key)
        return true, converse(key, scenario.problem(true), Echo(scenario.sounding, key))

    (direct, bs_ris, ris_user), heard = jax.device_get(jax.jit(exchange)())
    np.testing.assert_allclose(heard.reflections**2, 1, atol=1e-5)
    clean = direct + (ris_user[0] * heard.reflections) @ bs_ris[0]
    errors = heard.answers / 10 ** (105 / 20) - clean
    assert np.mean(np.abs(errors) ** 2) == pytest.approx(10 ** (-11.5) / 3, rel=0.03, abs=0)


def test_a_loaded_policy_works_probe_by_probe_for_any_users(run, monkeypatch):
    monkeypatch.chdir(run.folder.parent)
    exec(DEPLOYING, page := {})
    policy, channels = page["policy"], jax.device_get(page["channels"])
    direct, bs_ris, ris_user = channels
    design = page["design"]
    assert np.sum(np.abs(design.precoder) ** 2) == pytest.approx(0.1, 1e-3)
    with pytest.raises(InputError, match="all 5 probes are answered"):
        policy.hear(page["memory"], direct)
    order, memory = [2, 0, 1], policy.start()
    for _ in range(policy.probes):
        answer = direct + (ris_user[0] * np.asarray(policy.probe(memory))) @ bs_ris[0]
        memory = policy.hear(memory, answer[order])
    swapped = policy.design(memory)
    np.testing.assert_allclose(swapped.reflection, design.reflection, atol=2e-2)
    np.testing.assert_allclose(swapped.precoder, design.precoder[:, order], atol=2e-3)
    shapes = jax.eval_shape(lambda: policy.design(policy.start(7, users=5, probes=2)))
    assert shapes.precoder.shape == (7, 8, 5)
    assert jax.eval_shape(policy, channels).reflection.shape == (1, 100)


def test_the_notebook(run, tmp_path):
    notebooks.run("7_pilots", tmp_path, **SMALLER | {"steps": 8, "methods": []})
    assert means(ris_jax.load_result(tmp_path / "outputs/pilots_deaf"))["direct"] < 1.5


def test_an_own_estimator_in_numpy_recovers_a_file_from_enough_pilots(tmp_path):
    exec(OWN, page := {"__name__": "own"})
    links = channel_files.links(10, (1, 1, 3, 1))
    file = channel_files.saved(tmp_path, links, pilots=4, uplink_power_dbm=100, block_symbols=16)
    result = ris_jax.solve(file, methods=page["LeastSquares"], out=tmp_path / "out", quiet=True)
    held_out = result.summary["split"]["test_draws"]
    direct, bs_ris, ris_user = (np.abs(one[held_out]).reshape(2, -1) for one in links.values())
    best = np.log2(1 + (direct[:, 0] + np.sum(bs_ris * ris_user, 1)) ** 2)
    np.testing.assert_allclose(result.scores()["LeastSquares_sum_rate"][0], 0.75 * best, 1e-3)


def sees(problem):
    return solvers.no_ris(problem)


@pytest.mark.parametrize(
    ("fields", "settings", "message"),
    [
        ({"pilots": 10}, {}, "no multiple of the 3 users"),
        ({"block_symbols": 15}, {}, "fills the block"),
        ({"pilots": None, "block_symbols": 15}, {}, "give scenario.pilots"),
        ({"pilots": None}, {"methods": "lmmse"}, "lmmse needs scenario.pilots"),
        ({"pilots": None}, {"methods": solvers.Lmmse}, "Lmmse needs scenario.pilots"),
        ({"csi_error": 0.1}, {}, "the pilots decide the error"),
        ({"fixed_channel": True}, {}, "give the channel away"),
        ({"elements": 5000}, {}, "limited to 4096"),
        ({}, {"surface": "beyond_diagonal"}, "only their product"),
        ({}, {"agent": "td3"}, "use agent=direct"),
        ({}, {"methods": sees}, "sees would see the channels"),
    ],
)
def test_an_impossible_request_is_named(fields, settings, message):
    with pytest.raises(InputError, match=message):
        configure({"name": "pilots"} | fields, **settings)


def test_a_file_needs_an_uplink_power(tmp_path):
    with pytest.raises(InputError, match=r"needs scenario\.uplink_power_dbm"):
        configure(channel_files.saved(tmp_path, channel_files.links(), pilots=4))


def test_a_policy_for_pilots_is_not_shown_channels(run):
    with pytest.raises(InputError, match="trained on pilots"):
        ris_jax.evaluate(run.folder, {"pilots": None}, methods=[])


def test_a_design_has_finite_gradients_where_the_objective_is_flat():
    fields = {"name": "pilots", "elements": 1, "antennas": 1, "users": 2, "pilots": 2}
    sounding = build_scenario(fields, objective="secrecy").sounding
    # The eavesdropper hears more than the user, whatever is sent.
    direct, cascaded = np.array([[1], [3]], np.complex64), np.zeros((1, 2, 1, 1), np.complex64)

    def spent(gain, settings):
        guess = Guess(np.ones((1, 2, 1)), gain * direct, cascaded, settings)
        strategy = Strategy(None, None, None, lambda memory: guess)
        precoder = Following(sounding, None, strategy).design(None, None).precoder
        return physics.abs2(precoder).sum()

    power, slopes = jax.jit(jax.value_and_grad(spent, (0, 1)))(1.0, np.zeros((2, 4)))
    assert 0 < power <= 1
    assert all(np.isfinite(slope).all() for slope in slopes)
