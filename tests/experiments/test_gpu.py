"""This process uses the GPU, and a second one the CPU."""

import json
import os
import subprocess
import sys

import jax
import pytest

import ris_jax
from tests import small

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(jax.default_backend() != "gpu", reason="there is no GPU"),
]


def on_cpu(call, out, **keywords):
    script = (
        f"import json, sys, ris_jax; ris_jax.{call}(out=sys.argv[1], **json.loads(sys.argv[2]))"
    )
    command = [sys.executable, "-c", script, out, json.dumps(keywords)]
    subprocess.run(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)
    return ris_jax.load_result(out)


def means(result):
    return {name: entry["mean"] for name, entry in result.methods.items()}


@pytest.mark.parametrize("scenario", ["mmwave", "rician"])
def test_solvers_give_the_rates_of_the_cpu(scenario, tmp_path):
    wanted = means(on_cpu("solve", tmp_path / "cpu", scenario=scenario, samples=128))
    found = means(ris_jax.solve(scenario, samples=128, out=tmp_path / "gpu"))
    assert found == pytest.approx(wanted, rel=5e-3)


def test_a_run_from_the_cpu_continues_on_the_gpu(tmp_path):
    wanted = means(on_cpu("train", tmp_path / "cpu", **small.keywords(steps=80)))
    on_cpu("train", tmp_path / "moved", **small.keywords())
    moved = ris_jax.train(**small.keywords(steps=80), out=tmp_path / "moved")
    assert moved.summary["device"]["platform"] == "gpu"
    assert means(moved) == pytest.approx(wanted, rel=2e-2)
