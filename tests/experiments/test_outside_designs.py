"""Designs that come from elsewhere, and policies that go elsewhere."""

import jax
import numpy as np
import pytest
import scipy.io

import ris_jax
from ris_jax import InputError
from ris_jax.agents.td3 import TD3
from ris_jax.experiments import policies, programs
from ris_jax.experiments.config import build_scenario, configure
from ris_jax.experiments.folder import claimed
from ris_jax.experiments.plans import Plan
from ris_jax.physics import Channels
from ris_jax.scenarios.secure.scenario import Plan as Schedule
from ris_jax.solvers import Design
from tests import channel_files, oracle, small

LINKS = channel_files.links()


def cheat(problem):
    return Design(np.full((3, 2), 10 / 6**0.5), np.full(problem.surface_shape, 3))


def test_a_method_that_breaks_the_limits_scores_nothing(tmp_path):
    file = channel_files.saved(tmp_path, LINKS)
    result = ris_jax.solve(file, methods=["random_zf", cheat], out=tmp_path / "out")
    assert (result.methods["cheat"]["mean"], result.methods["cheat"]["violations"]) == (0, 8)
    assert result.summary["best_solver"] == "random_zf"
    assert "violations" in repr(result)


def test_imported_designs_are_scored_and_each_limit_is_checked(tmp_path):
    levels = np.exp(0.5j * np.pi * np.random.default_rng(0).integers(4, size=(8, 2, 4)))
    reflection = 0.8**0.5 * levels * oracle.amplitude(np.angle(levels))
    precoder = np.full((8, 3, 2), (10 / 6) ** 0.5 + 0j)
    precoder[0] *= 1.01
    precoder[1, 0, 0] = np.nan
    reflection[2, 1, 1] *= np.exp(0.05j)
    reflection[3, 0, 2] *= 1.01
    arrays = {"mine_precoder": precoder, "mine_reflection": reflection}
    scipy.io.savemat(designs := tmp_path / "mine.mat", arrays)
    hardware = {"efficiency": 0.8, "amplitude": "phase_dependent", "power_dbm": 40}
    file = channel_files.saved(tmp_path, LINKS, **hardware)
    result = ris_jax.solve(file, bits=2, methods=[], designs=designs, out=tmp_path / "out")
    wanted = [
        oracle.sum_rate([link[i] for link in LINKS.values()], precoder[i], reflection[i], 1.0)
        for i in range(4, 8)
    ]
    np.testing.assert_allclose(result.scores()["mine_weighted_sum_rate"], [[0] * 4 + wanted], 1e-4)
    assert (result.methods["mine"]["kind"], result.methods["mine"]["violations"]) == ("imported", 4)
    with pytest.raises(InputError, match=r"mine_precoder has shape \[8, 3, 2\].*need \[5, 3, 2\]"):
        ris_jax.solve(file, samples=5, designs=designs, out=tmp_path / "fewer")


@pytest.mark.parametrize(("coefficient", "legal"), [(-1, True), (1j, False), (3, False)])
def test_the_secure_scenario_checks_its_reflections(coefficient, legal):
    scenario, key = build_scenario("secure", 1), jax.random.key(0)
    layout, shape = np.float32([[1, 2, 1], [5, 3, 1], [9, 9, 1]]), (20, scenario.elements)
    plan = Schedule(layout, np.full(shape, coefficient, np.complex64))
    scores = jax.jit(type(scenario).score)(scenario, key, layout, plan)
    assert (not scores["violations"]) == legal == (scores["sum_rate"] > 0)


def test_a_loaded_policy_gives_the_designs_of_its_table(small_run, tmp_path):
    with np.load(ris_jax.sample(small.SCENARIO, samples=8, out=tmp_path)) as arrays:
        channels = Channels(**arrays)
    policy, saved = ris_jax.load_policy(small_run.folder), small_run.solution()
    wanted = saved["td3_precoder"], saved["td3_reflection"]
    rounding = {"rtol": 1e-3, "atol": 1e-3}
    small.assert_same(tuple(jax.jit(policy)(channels)), wanted, **rounding)
    # Ten times the amplitudes over a hundred times the noise is the same problem.
    direct, bs_ris, ris_user = (link[3] for link in channels)
    one = policy(Channels(10 * direct, bs_ris, 10 * ris_user), noise_dbm=-65)
    small.assert_same(tuple(one), (wanted[0][3], wanted[1][3]), **rounding)
    with pytest.raises(InputError, match="trained with users=2 and cannot serve users=1"):
        policy(Channels(direct[:1], bs_ris, ris_user[:, :1]))
    with pytest.raises(InputError, match="do not fit"):
        policy(Channels(direct, bs_ris.swapaxes(1, 2), ris_user))


@pytest.mark.parametrize("names", [("uav", "ddqn"), ("secure", "ppo")])
def test_a_policy_of_another_scenario_acts_on_observations(names, tmp_path):
    scenario, agent, _ = experiment = configure(*names)
    random, env = np.random.default_rng(0), scenario.environment(True)
    shapes = programs.policy_shapes(agent, scenario, experiment.seed_numbers)
    weights = jax.tree.map(lambda x: np.float32(random.normal(size=x.shape)), shapes)
    if "moments" in weights:
        weights["moments"]["variance"] **= 2
    with claimed(tmp_path, Plan("train", experiment)):
        policies.save_policy(tmp_path, scenario, weights)
    seen = jax.tree.map(
        lambda x: (random.random((9, *x.shape)) * (x.dtype == bool or 99)).astype(x.dtype),
        env.blank_observation(scenario),
    )
    act = jax.jit(lambda weights: agent.act(weights, env, None, seen))
    actions = ris_jax.load_policy(tmp_path)(*seen)
    np.testing.assert_array_equal(actions, act(policies.each_seed(weights)[0]))
    assert len(np.unique(actions, axis=0)) > 1


def test_an_agent_object_or_subclass_gets_the_settings_tuned_for_its_name():
    class Wider(TD3):
        hidden: tuple[int, ...] = (7,)

    by_name = configure("rician", "td3")
    assert configure("rician", TD3()) == by_name
    changed = by_name.agent.fields() | {"hidden": (7,), "batch_size": 5}
    assert configure("rician", Wider(batch_size=5)).agent.fields() == changed


def test_another_number_of_surface_positions_sets_the_surfaces(small_run):
    positions = {"surface_positions": [[40, 30], [30, 40], [20, 20]]}
    with pytest.raises(InputError, match="trained with surfaces=2 and cannot serve surfaces=3"):
        policies.reconfigure(small_run.folder, positions)
