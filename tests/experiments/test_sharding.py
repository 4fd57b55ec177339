import os
import subprocess
import sys

import pytest

import ris_jax
from ris_jax import InputError
from tests import small

GRID = {"agent.learning_rate": [1e-3, 2e-2], "scenario.power_dbm": [60, 50]}
ROUNDING = {"rtol": 1e-3, "atol": 1e-4}

ON_THREE_DEVICES = """
import sys, jax, ris_jax
from ris_jax.experiments import programs
from tests import small

chunk, used, compiled = programs.train_chunk, set(), []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, fun_name="", **__: "backend_compile" in event and compiled.append(fun_name)
)

def watched(*arguments):
    states = chunk(*arguments)
    used.add(len(states.value.replay.reward.sharding.device_set))
    return states

programs.train_chunk, watched.compiled = watched, chunk.compiled
ris_jax.train(**small.keywords(seeds=7, steps=60), out=sys.argv[1])
assert (used, compiled.count("jit(train_chunk)")) == ({3}, 1), (used, compiled)
"""


def test_a_run_moves_between_one_and_three_devices_and_agrees(small_run, tmp_path):
    # Neither these seeds nor the 8 draws fill the devices evenly.
    fields = {"seeds": 7}
    ris_jax.train(**small.keywords(**fields, steps=20), out=tmp_path / "moved")
    three = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run(
        [sys.executable, "-c", ON_THREE_DEVICES, tmp_path / "moved"], env=three, check=True
    )
    first = ris_jax.train(**small.keywords(**fields), out=tmp_path / "stayed")
    seed_0 = {name: array[:1] for name, array in small.weights(first.folder).items()}
    small.assert_same(seed_0, small.weights(small_run.folder), **ROUNDING)
    for steps in (60, 80):
        moved, stayed = (
            ris_jax.train(**small.keywords(**fields, steps=steps), out=tmp_path / name)
            for name in ("moved", "stayed")
        )
        small.assert_same(small.weights(moved.folder), small.weights(stayed.folder), **ROUNDING)
        assert len(set(moved.methods["td3"]["per_seed"])) == 7
        for name in moved.methods:
            assert moved.methods[name]["ci95"] == pytest.approx(stayed.methods[name]["ci95"], 1e-3)


def test_a_grid_compiles_once_and_equals_separate_runs(small_run, tmp_path, compilations):
    results = ris_jax.train_grid(GRID, **small.keywords(), out=tmp_path / "grid")
    assert compilations.count("jit(train_chunk)") == 1
    assert compilations.count("jit(design)") <= 2
    changes = {"scenario": {"power_dbm": 50}, "agent": {"learning_rate": 2e-2}}
    last = ris_jax.train(**small.keywords(**changes), out=tmp_path / "last")
    for together, alone in [(results[0], small_run), (results[-1], last)]:
        assert together.summary["config"] == alone.summary["config"]
        small.assert_same(small.weights(together.folder), small.weights(alone.folder), **ROUNDING)
    sweep = ris_jax.gather(tmp_path / "grid")
    assert (set(sweep.fields), len(sweep.rows), sweep.problems) == (set(GRID), 8, [])


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"scenario.users": [2, 3]}, "decides shapes"),
        ({"learning_rate": [0.1]}, "agent.FIELD"),
        ({"agent.learning_rate": [0.1, -1]}, "above 0"),
        ({"agent.decay": []}, "from 1 to"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        ris_jax.train_grid(grid)
