"""One small experiment that many tests share, so that they also share its compiled programs."""

import jax
import numpy as np

SCENARIO = {"name": "mmwave", "antennas": 3, "users": 2, "elements": 4, "power_dbm": 60.0}
AGENT = {"name": "td3", "hidden": [8], "environments": 4, "batch_size": 8, "replay_size": 64}
AGENT |= {"learning_rate": 1e-3, "warmup_steps": 8, "exploration_steps": 200}
SETTINGS = {"steps": 40, "eval_every": 20, "samples": 8, "validation_samples": 8}
SETTINGS |= {"methods": ["random_zf"]}


def keywords(scenario=(), agent=(), **changes):
    """Keywords of `ris_jax.train`."""
    parts = {"scenario": SCENARIO | dict(scenario), "agent": AGENT | dict(agent)}
    return parts | SETTINGS | {"quiet": True} | changes


def overrides(**changes):
    """The same experiment as arguments of ``ris-jax train``."""
    fields = {f"scenario.{name}": value for name, value in SCENARIO.items() if name != "name"}
    fields |= {f"agent.{name}": value for name, value in AGENT.items() if name != "name"}
    return [
        f"{name}={value}".replace("'", "") for name, value in (fields | SETTINGS | changes).items()
    ]


def weights(folder):
    with np.load(folder / "policy.npz") as arrays:
        return dict(arrays)


def assert_same(first, second, **tolerance):
    check = np.testing.assert_allclose if tolerance else np.testing.assert_array_equal
    jax.tree.map(lambda a, b: check(a, b, **tolerance), first, second)
