import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ris_jax.gym  # noqa: F401
from ris_jax import InputError
from tests import small

SIZES = {"antennas": 3, "users": 2, "elements": 4}
EPISODES = SIZES | {"formulation": "paper", "episode_steps": 2}


@pytest.mark.parametrize(
    ("name", "fields"), [("MmWave", SIZES), ("Rician", EPISODES | {"discrete": True, "bits": 1})]
)
def test_gymnasiums_checker_passes(name, fields):
    check_env(gymnasium.make(f"RisJax/{name}-v0", **fields).unwrapped)


def test_vector_episodes_restart_on_the_next_step_or_the_same_one():
    found = {}
    for mode in ("NextStep", "SameStep"):
        envs = gymnasium.make_vec("RisJax/MmWave-v0", 3, autoreset_mode=mode, **EPISODES)
        first, _ = envs.reset(seed=0)
        found[mode] = [envs.step(np.ones(envs.action_space.shape)) for _ in range(3)]
        assert envs.observation_space.contains(first)
        assert len(np.unique(first, axis=0)) == 3
    late, prompt = found["NextStep"], found["SameStep"]
    assert [step[3].tolist() for step in late] == [[False] * 3, [True] * 3, [False] * 3]
    assert [step[1].all() for step in late] == [True, True, False]
    np.testing.assert_array_equal(prompt[1][4]["final_obs"], late[1][0])
    np.testing.assert_array_equal(prompt[1][0], late[2][0])
    assert prompt[2][1].all()


@pytest.mark.parametrize("action", [np.zeros(5), np.full(6, np.nan)])
def test_a_bad_action_is_refused(action):
    env = gymnasium.make("RisJax/MmWave-v0", **SIZES).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError, match="is not in Box"):
        env.step(action)


@pytest.fixture(scope="module")
def envs():
    return gymnasium.make_vec("RisJax/MmWave-v0", 3, autoreset_mode="SameStep", **SIZES)


def test_a_transposed_batch_is_refused(envs):
    envs.reset(seed=0)
    with pytest.raises(InputError, match=r"shape \(6, 3\).*give \(3, 6\)"):
        envs.step(np.zeros((6, 3)))


def test_same_step_pays_every_step_and_has_the_final_info(envs):
    envs.reset(seed=0)
    for _ in range(2):
        _, reward, terminated, _, info = envs.step(np.ones((3, 6)))
        assert (reward > 0).all()
        assert (terminated & info["_final_obs"] & info["_final_info"]).all()
        assert info["final_info"] == {}


def test_each_episode_follows_its_own_seed_and_mask(envs):
    counted, _ = envs.reset(seed=5)
    np.testing.assert_array_equal(envs.reset(seed=[7, 5, 6])[0], counted[[2, 0, 1]])
    masked, _ = envs.reset(seed=[5, 7, 7], options={"reset_mask": np.array([True, False, False])})
    np.testing.assert_array_equal(masked, counted[[0, 0, 1]])


def test_a_first_masked_reset_works_and_a_pickled_copy_goes_on_alike():
    envs = gymnasium.make_vec("RisJax/MmWave-v0", 3, autoreset_mode="SameStep", **SIZES)
    first, _ = envs.reset(seed=0, options={"reset_mask": np.array([True, False, True])})
    assert envs.observation_space.contains(first)
    copy, action = pickle.loads(pickle.dumps(envs)), np.ones((3, 6))
    small.assert_same(copy.step(action)[:2], envs.step(action)[:2])


def test_it_takes_a_surface_and_an_objective():
    env = gymnasium.make("RisJax/Rician-v0", surface="star", objective="energy_efficiency", **SIZES)
    assert env.unwrapped.scenario.metrics[0].name == "energy_efficiency"
    assert env.action_space.shape == (5,)
