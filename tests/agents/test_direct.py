import functools

import jax
import numpy as np
import pytest

import ris_jax
from ris_jax.agents.direct import Direct
from ris_jax.physics import Channels
from ris_jax.scenarios.downlink import Draw
from ris_jax.scenarios.mmwave import MmWave
from tests import oracle, small

AGENT = Direct(width=8, depth=1, environments=16, learning_rate=2e-2, schedule_steps=3000)


def test_permuting_users_surfaces_or_elements_permutes_the_design():
    random = np.random.default_rng(0)
    scenario = MmWave(antennas=5, users=3, elements=7, noise_dbm=40, formulation="equivariant")
    env = scenario.environment(False)
    shapes = jax.eval_shape(lambda: AGENT.init(jax.random.key(0), env, scenario).weights)
    weights = jax.tree.map(lambda leaf: random.normal(0, 0.3, leaf.shape), shapes)

    @jax.jit
    def design(*links):
        policy = functools.partial(AGENT.act, weights, env)
        return scenario.follow(False, policy, jax.random.key(0), Draw(Channels(*links), None))

    direct, bs_ris, ris_user = oracle.channels(random, 5, 3, 7, 2)
    users, elements = [2, 0, 1], random.permutation(7)
    precoder, reflection = design(direct, bs_ris, ris_user)
    moved = design(direct[users], bs_ris[::-1, elements], ris_user[::-1, users][..., elements])
    np.testing.assert_allclose(moved.precoder, np.asarray(precoder)[:, users], atol=1e-4)
    np.testing.assert_allclose(moved.reflection, np.asarray(reflection)[::-1, elements], atol=1e-4)
    assert np.ptp(np.linalg.norm(precoder, axis=0)) > 0.01


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    hardware = {"amplitude": "phase_dependent", "csi_error": 0.02, "power_dbm": 45}
    settings = {"steps": 3200, "eval_every": 3200, "samples": 128, "validation_samples": 128}
    out = tmp_path_factory.mktemp("direct")
    scenario = small.SCENARIO | hardware
    return ris_jax.train(scenario, AGENT, bits=2, refine=3, methods=[], out=out, **settings)


def test_it_learns_through_rounding_loss_and_estimates_and_refining_helps(trained):
    curve = np.genfromtxt(trained.folder / "learning_curve.csv", delimiter=",", names=True)["mean"]
    assert curve[-1] > 1.15 * curve[0]
    assert trained.summary["refine"] == 3
    assert trained.methods["direct"]["mean"] > trained.methods["direct_unrefined"]["mean"]
    phases = np.angle(trained.solution()["direct_reflection"])
    np.testing.assert_allclose(np.exp(4j * phases), 1, atol=1e-4)


def test_one_checkpoint_serves_other_sizes(trained, tmp_path):
    sizes = {"users": 3, "elements": 9, "antennas": 2}
    sizes["surface_positions"] = [[40, 30], [35, 35], [30, 40]]
    ideal = {"amplitude": "constant", "csi_error": 0}
    settings = {"refine": 0, "bits": "continuous", "methods": ["matched"]}
    result = ris_jax.evaluate(trained.folder, sizes | ideal, out=tmp_path, **settings)
    assert result.solution()["direct_precoder"].shape == (128, 2, 3)
    # Untrained, it splits everything evenly and gets about half.
    assert result.methods["direct"]["mean"] > 0.85 * result.methods["matched"]["mean"]
