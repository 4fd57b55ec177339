import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ris_jax.gym  # noqa: F401
from ris_jax import InputError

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
