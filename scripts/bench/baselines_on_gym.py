"""Checks that Stable-Baselines3 learns on the registered Gymnasium environment as it is."""

import gymnasium
import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.env_checker import check_env

import ris_jax.gym  # noqa: F401

STEPS, DRAWS = 8192, 256


def mean_rate(model: sb3.PPO, env: gymnasium.Env) -> float:
    """Of the greedy policy, always on the same draws."""
    actions = (model.predict(env.reset(seed=i)[0], deterministic=True)[0] for i in range(DRAWS))
    return float(np.mean([env.step(action)[1] for action in actions]))


if __name__ == "__main__":
    env = gymnasium.make("RisJax/MmWave-v0")
    check_env(env)
    model = sb3.PPO("MlpPolicy", env, n_steps=512, learning_rate=1e-3, seed=DRAWS)
    before = mean_rate(model, env)
    after = mean_rate(model.learn(STEPS), env)
    print(
        f"PPO on RisJax/MmWave-v0: {before:.3f} bit/s/Hz at first, {after:.3f} after {STEPS} steps"
    )
    assert after > before
