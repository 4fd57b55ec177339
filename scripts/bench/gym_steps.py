"""Prints the microseconds of a Gymnasium step, as JSON. It runs on any release's Python."""

import json
import statistics
import timeit
from functools import partial

import gymnasium

import ris_jax.gym  # noqa: F401

found = {}
for name in ("MmWave", "Uav", "Secure"):
    for count, steps in ((1, 50), (1024, 3)):
        many = partial(gymnasium.make_vec, num_envs=count, autoreset_mode="SameStep")
        env = (many if count > 1 else gymnasium.make)(f"RisJax/{name}-v0").unwrapped
        env.reset(seed=0)
        env.action_space.seed(0)
        rounds = timeit.repeat(partial(env.step, env.action_space.sample()), number=steps, repeat=9)
        found[f"`{name}`, {count} at once"] = 1e6 * statistics.median(rounds) / steps / count
print(json.dumps(found))
