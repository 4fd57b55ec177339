import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax.environment import Discrete
from ris_jax.scenarios.mmwave import MmWave
from tests import oracle

SIZES = {"antennas": 5, "users": 3, "elements": 7, "surfaces": 2, "power_dbm": 40.0}
LOSSY = {"bits": 2, "efficiency": 0.8, "amplitude": "phase_dependent", "csi_error": 0.3}
CASES = {
    "structured": ({"weights": (1, 2, 0.5)}, False),
    "structured, discrete, codebook, lossy": ({"beams": "codebook", **LOSSY}, True),
    "structured, each size 1": (
        dict.fromkeys(["antennas", "users", "elements", "surfaces"], 1),
        True,
    ),
    "paper, lossy": ({"formulation": "paper", "antennas": 2, **LOSSY}, False),
    "paper, discrete": ({"formulation": "paper", "bits": 3}, True),
}


def some_actions(space):
    """Ordinary actions, and the extremes that break a careless normalisation."""
    random = np.random.default_rng(0)
    if isinstance(space, Discrete):
        sizes = np.array(space.sizes)
        return np.stack([0 * sizes, sizes - 1, *random.integers(sizes, size=(4, len(sizes)))])
    extremes = np.outer([0, 1e30, -1e-30], np.ones(space.size))
    return np.concatenate([extremes, random.uniform(-1, 1, (3, space.size))])


@pytest.mark.parametrize(("fields", "discrete"), CASES.values(), ids=CASES)
def test_any_action_is_feasible_and_is_rewarded_with_the_true_rate(fields, discrete):
    scenario = MmWave(**SIZES | fields)
    env = scenario.environment(discrete)
    chex.clear_trace_counter()

    @jax.jit
    @functools.partial(jax.vmap, in_axes=(None, 0, 0))
    @chex.assert_max_traces(n=1)
    def play(scenario, key, action):
        state, _ = env.reset(key, scenario)
        design = scenario.follow(discrete, lambda *_: action, key, state.draw)
        return state.draw.true, design, env.step(key, state, action, scenario)[1]

    keys = jax.random.split(jax.random.key(0), 6)
    for power_dbm, watt in [(30.0, 1), (40.0, 10)]:
        powered = scenario.replace(power_dbm=power_dbm)
        links, designs, step = jax.device_get(play(powered, keys, some_actions(env.actions)))
        precoders, reflections = powered.export(designs).values()
        wanted = [
            oracle.sum_rate([x[i] for x in links], *design, 10**-11.5, scenario.weights or 1)
            for i, design in enumerate(zip(precoders, reflections, strict=True))
        ]
        assert max(wanted) > 0
        np.testing.assert_allclose(step.reward, wanted, rtol=1e-3)
        assert np.sum(np.abs(precoders) ** 2, (1, 2)).max() == pytest.approx(watt, rel=1e-5)
        phases = np.angle(reflections)
        moduli = 0.8**0.5 * oracle.amplitude(phases) if "efficiency" in fields else 1
        np.testing.assert_allclose(np.abs(reflections), moduli, rtol=1e-4)
        if scenario.bits:
            np.testing.assert_allclose(np.exp(1j * phases * 2**scenario.bits), 1, atol=1e-4)
        assert np.isfinite(step.observation.features).all()
        assert (step.terminated == env.one_step).all()
    assert len(env.feature_names) in (0, step.observation.features.shape[-1])


def test_a_fixed_channel_repeats_and_its_episodes_end_by_truncation():
    scenario = MmWave(**SIZES, formulation="paper", fixed_channel=True, episode_steps=3).prepared(5)
    env = scenario.environment(False)

    def episode(key):
        state, _ = env.reset(key, scenario)
        actions = jnp.ones((3, env.actions.size))
        _, steps = jax.lax.scan(lambda s, a: env.step(key, s, a, scenario), state, actions)
        return state.draw.true.bs_ris, steps

    channels, steps = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0)))
    np.testing.assert_array_equal(*channels)
    assert steps.truncated[0].tolist() == [False, False, True]
    assert not steps.terminated.any()


def test_exhaustive_finds_the_best_reward_of_any_discrete_action():
    scenario = MmWave(**SIZES | {"users": 2, "power_dbm": 60.0}, power_levels=3, bits=1)
    env = scenario.environment(True)
    actions = np.indices(env.actions.sizes).reshape(4, -1).T

    def both(key):
        state, _ = env.reset(key, scenario)
        rewards = jax.vmap(lambda action: env.step(key, state, action, scenario)[1].reward)(actions)
        return state.draw, rewards.max()

    keys = jax.random.split(jax.random.key(0), 8)
    draws, best = jax.jit(jax.vmap(both))(keys)
    designs = jax.jit(scenario.methods()["exhaustive"])(scenario, keys, draws)
    scores = jax.jit(jax.vmap(scenario.score))(keys, draws, designs)
    np.testing.assert_allclose(scores["weighted_sum_rate"], best, rtol=1e-5)


def test_methods_see_the_estimate_and_never_the_true_channel():
    scenario = MmWave(**SIZES, csi_error=0.5)
    keys = jax.random.split(jax.random.key(0), 2)
    draws = jax.eval_shape(jax.vmap(scenario.draw), keys)
    calls = [functools.partial(one, scenario, keys) for one in scenario.methods().values()]
    for formulation in ("structured", "paper", "equivariant"):
        acting = scenario.replace(formulation=formulation)
        shape = (2, 3, 12) if formulation == "equivariant" else acting.environment(False).actions

        def policy(key, seen, shape=shape):
            return jnp.full(shape, jax.tree.leaves(seen)[0].sum())

        calls.append(jax.vmap(functools.partial(acting.follow, False, policy, keys[0])))
    for call in calls:
        designs = jax.eval_shape(call, draws._replace(true=None))
        assert designs.precoder.shape == (2, 5, 3)
