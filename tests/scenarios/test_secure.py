import chex
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ris_jax.gym  # noqa: F401
from ris_jax.experiments.config import configure
from ris_jax.fields import InputError
from ris_jax.physics import Channels
from ris_jax.scenarios.base import Trained
from ris_jax.scenarios.secure import Secure, baselines, features, link, steering
from ris_jax.scenarios.secure.scenario import Plan

KEY = jax.random.key(0)
LAYOUT = np.array([[3.0, 8.0, 1.5], [6.0, 1.0, 1.5], [9.0, 5.0, 1.5]])
transmit = jax.jit(link.transmit)


def oracle(scenario, fading, reflection):
    """Rates, outage and reward in float64, one stream at a time."""
    (direct, bs_ris, ris_user), error = jax.tree.map(lambda x: np.asarray(x, complex), fading)
    h = direct + ris_user[0] @ np.diag(reflection) @ bs_ris[0]
    estimate = h[:-1] + error
    # With more users than antennas, least squares treats all users' directions alike.
    beams = np.linalg.pinv(estimate / np.linalg.norm(estimate, axis=1, keepdims=True))
    power = np.abs(h @ (beams / np.linalg.norm(beams, axis=0))) ** 2

    def rate(row, k):
        return np.log2(1 + power[row, k] / (np.delete(power[row], k).sum() + scenario.noise))

    rates, overheard = np.array([(rate(k, k), rate(-1, k)) for k in range(scenario.users)]).T
    outage = (rates - overheard < 1).any()
    return rates, outage, rates.sum() - 5 * outage


def random_fading(random, antennas, users, elements):
    shapes = [(users + 1, antennas), (1, elements, antennas), (1, users + 1, elements)]
    *links, error = (random.normal(size=(*s, 2)) @ [1, 1j] for s in [*shapes, (users, antennas)])
    return link.Fading(Channels(*links), 0.1 * error)


@pytest.mark.parametrize("sizes", [(2, 2, 32), (5, 3, 7), (2, 3, 4), (1, 1, 1)])
def test_a_step_matches_the_oracle(sizes):
    antennas, users, elements = sizes
    scenario = Secure(antennas=antennas, users=users, elements=elements)
    random, outages = np.random.default_rng(0), set()
    for _ in range(30):
        fading = random_fading(random, *sizes)
        reflection = np.exp(2j * np.pi * random.random(elements))
        rates, outage, reward = oracle(scenario, fading, reflection)
        found = transmit(scenario, fading, reflection)
        np.testing.assert_allclose(found.rates, rates, atol=1e-3)
        np.testing.assert_allclose([found.outage, found.reward], [outage, reward], atol=1e-3)
        outages.add(outage)
    assert len(outages) == 2 or users != antennas


@pytest.mark.parametrize("sizes", [(2, 2, 32), (5, 3, 7)])
def test_receivers_with_no_path_get_rate_zero(sizes):
    antennas, users, elements = sizes
    scenario = Secure(antennas=antennas, users=users, elements=elements)
    silent = jax.tree.map(np.zeros_like, random_fading(np.random.default_rng(0), *sizes))
    outcome = transmit(scenario, silent, np.ones(elements, complex))
    assert (outcome.rates.tolist(), outcome.reward) == ([0] * users, -5)
    # A lone user has its unit power and no interference.
    silent.channels.direct[0, :2] = [3, 4j]
    outcome = transmit(scenario, silent, np.ones(elements, complex))
    np.testing.assert_allclose(outcome.rates, np.log2(1 + 25 / 0.5) * np.eye(users)[0], atol=1e-5)


def test_fading_is_rician_around_the_geometric_line_of_sight():
    scenario = Secure(antennas=3, elements=4, rician_factor=3)

    @jax.jit
    def draws(keys):
        sight = link.line_of_sight(scenario, LAYOUT)
        return jax.vmap(link.fade, (None, 0, None))(scenario, keys, sight)

    def response(size, axis, origin, target):
        way = np.subtract(target, origin)
        return np.exp(
            -1j * np.pi * (np.arange(size) - (size - 1) / 2) * way[axis] / np.hypot.reduce(way)
        )

    station, surface = (0, 0, 10), (-2, 5, 5)
    sights = (
        [response(3, 0, station, place) for place in LAYOUT],
        [np.outer(response(4, 1, surface, station), response(3, 0, station, surface))],
        [[response(4, 1, surface, place) for place in LAYOUT]],
    )
    channels, error = jax.device_get(draws(jax.random.split(KEY, 8000)))
    for drawn, sight in zip(channels, sights, strict=True):
        np.testing.assert_allclose(drawn.mean(0), 0.75**0.5 * np.array(sight), atol=0.02)
        np.testing.assert_allclose(drawn.var(0), 0.25, rtol=0.05)
    np.testing.assert_allclose(error.var(0), 0.01, rtol=0.05)


@pytest.mark.parametrize("bits", [None, 1, 3])
def test_beams_are_dft_columns_at_the_phase_resolution(bits):
    beams = [link.beam_reflection(Secure(elements=12, bits=bits), beam) for beam in range(12)]
    ideal = np.exp(2j * np.pi * np.outer(np.arange(12), np.arange(12)) / 12)
    beams = np.asarray(beams, complex)
    np.testing.assert_allclose(abs(beams), 1, atol=1e-6)
    assert abs(np.angle(beams / ideal)).max() <= (np.pi / 2**bits if bits else 0) + 1e-6
    if bits:
        np.testing.assert_allclose(beams ** (2**bits), 1, atol=1e-5)


def test_a_beam_has_the_full_array_gain_at_its_angle():
    @jax.jit
    def gain(scenario, beam):
        angle = jnp.radians(link.beam_angle_deg(scenario, beam))
        place = jnp.array([-2 + 9 * jnp.cos(angle), 5 + 9 * jnp.sin(angle), 5])
        sight = link.line_of_sight(scenario, place[None])
        return abs(sight.ris_user[0, 0] * link.beam_reflection(scenario, beam) @ sight.bs_ris[0])

    for beam in (0, 5, 19, 31):
        np.testing.assert_allclose(gain(Secure(), beam), 32, rtol=1e-4)


def test_features_follow_a_scripted_episode():
    scenario, observe = Secure(), jax.jit(features.observe)

    def outcome(amplitude, reward):
        estimate = np.array([[amplitude, 0], [0, 1]], complex)
        return link.Outcome(estimate, np.array([3.0, 4.0]), 0.0, reward)

    memory = features.first_memory(scenario, outcome(10, 2.0))
    script = [(31, 0, 10, 2.0), (1, 2, 100, 9.0), (31, -2, -(1000**0.5), 4.0)]
    for beam, turn, *measured in script:
        memory, seen = observe(scenario, memory, beam, turn, outcome(*measured))
    similarity = (1 - 100 * 1000**0.5) / (10001 * 1001) ** 0.5
    expected = {
        "reward_bps_hz": 4,
        "reward_change_bps_hz": -5,
        "sum_rate_bps_hz": 7,
        "strong_gain_db": 30,
        "weak_gain_db": 0,
        "last_turn_beams": -2,
        "beam_angle_deg": np.degrees(np.arcsin(-2 / 32 + 5 / 54**0.5)),
        "beam_visits": 2,
        "beam_reward_bps_hz": 3,
        "beam_gain_db": 25,
        "peak_excess_db": 15,
        "peak_offset_beams": 2,
        "gain_balance_db": 40 - 10 * np.log10(32),
        "tried_balance": 1,
        "channel_similarity": similarity,
        "overshoot": -similarity,
    }
    assert dict(zip(features.names(scenario), seen.tolist(), strict=True)) == pytest.approx(
        expected, abs=1e-3
    )
    assert len(expected) <= 16


def test_the_papers_state_and_actions_with_no_retracing():
    scenario = Secure(formulation="paper", episode_steps=5)
    env = scenario.environment(True)
    step = jax.jit(chex.assert_max_traces(lambda *given: env.step(*given), 1))
    state, seen = jax.jit(env.reset)(KEY, scenario)
    assert seen.features.shape == (len(set(env.feature_names)),) == (72,)
    for action, turn in enumerate((-3, -1, 0, 1, 3)):
        before = np.asarray(seen.features)[8:].view(np.complex64)
        varied = scenario.replace(rician_factor=10.0**action)
        state, (seen, _, terminated, truncated) = step(KEY, state, np.array([action]), varied)
        after = np.asarray(seen.features)[8:].view(np.complex64)
        ramp = np.exp(2j * np.pi * turn * np.arange(32) / 32)
        np.testing.assert_allclose(after, before * ramp, atol=1e-5)
        assert (terminated, truncated) == (False, action == 4)


def test_a_policy_is_scored_on_what_it_earns_in_the_environment():
    # With no scattering and no error, the scorer's fresh draws equal the episode's own.
    scenario = Secure(rician_factor=1e12, csi_error=0, episode_steps=4, beam_steps=(2, 0))

    @jax.jit
    def both(key):
        plan = scenario.follow(True, lambda *_: jnp.zeros(1, int), key, LAYOUT)
        state, _ = steering.begin(jax.random.split(key, 5)[0], LAYOUT, scenario)

        def step(state, _):
            state, timestep = steering.step(key, state, jnp.zeros(1, int), scenario)
            return state, timestep.reward

        return scenario.score(key, LAYOUT, plan), jax.lax.scan(step, state, length=4)[1]

    scores, rewards = jax.device_get(both(KEY))
    assert scores["reward"] == pytest.approx(rewards.mean(), abs=1e-3)
    assert scores["reward"] == pytest.approx(scores["sum_rate"] - 5 * scores["secrecy_outage"])


def test_best_beam_and_the_bandit_find_the_best_arm():
    # An area of 0 is one layout. The eavesdropper shares it, so the penalty is off.
    scenario = Secure(
        users=1, elements=8, area_m=0, outage_penalty=0, bandit_episodes=64, best_beam_draws=16
    )
    cosines = -5 / np.hypot.reduce([2, 5, 3.5]) - 5 / np.hypot.reduce([2, 5, 5])
    aligned = np.exp(2j * np.pi * round(4 * cosines) * np.arange(8) / 8)
    layout = np.array([[0, 0, 1.5]] * 2)
    for method in (baselines.best_beam, baselines.bandit):
        schedule = jax.jit(method)(scenario, KEY, layout)
        np.testing.assert_allclose(schedule, np.tile(aligned, (20, 1)), atol=1e-5)


def test_random_phases_earn_the_rewards_of_an_independent_simulation():
    @jax.jit
    def mean_reward(scenario):
        def one(key):
            layout_key, design_key, score_key = jax.random.split(key, 3)
            layout = scenario.draw(layout_key)
            plan = Plan(layout, baselines.random_phases(scenario, design_key, layout))
            return scenario.score(score_key, layout, plan)["reward"]

        return jax.vmap(one)(jax.random.split(KEY, 4000)).mean()

    for factor, expected in {1: 9.16, 10: 5.66, 100: 3.05}.items():
        found = mean_reward(Secure(rician_factor=factor, episode_steps=4))
        assert found == pytest.approx(expected, abs=0.15)


def test_gymnasium_accepts_the_environment():
    env = gymnasium.make("RisJax/Secure-v0")
    check_env(env.unwrapped)
    assert env.observation_space.shape == (16,)


def test_the_papers_formulation_trains_as_the_paper_does():
    _, agent, settings = configure({"name": "secure", "formulation": "paper"})
    assert (agent.name, agent.optimizer) == ("ppo_cdt", "sgd")
    assert (agent.learning_rate, agent.clip, settings.steps) == (1e-3, 0.1, 1500 * 20)


@pytest.mark.parametrize(
    ("fields", "agent", "message"),
    [
        ({"rician_factor": -1}, None, "scenario.rician_factor must be"),
        ({"users": 0}, None, "scenario.users must be"),
        ({"beam_steps": []}, None, "scenario.beam_steps must be two or more"),
        ({"beam_steps": [1, 0, 1]}, None, "scenario.beam_steps must be two or more"),
        ({"surface_position_m": [0, 0, 10]}, None, "scenario.surface_position_m"),
        ({}, "td3", "discrete actions only"),
        ({}, {"name": "ppo", "actions": "continuous"}, "discrete actions only"),
    ],
)
def test_bad_input_is_named(fields, agent, message):
    with pytest.raises(InputError, match=message):
        configure({"name": "secure", **fields}, agent)


def test_a_policy_refuses_other_actions_or_inputs():
    trained_on = Trained(Secure().fields(), {}, None)
    Secure(rician_factor=1, users=3, elements=16).for_policy(trained_on)
    for name, value in {"formulation": "paper", "beam_steps": tuple(range(7))}.items():
        with pytest.raises(InputError, match=name):
            Secure(**{name: value}).for_policy(trained_on)


def test_search_settles_on_a_lone_users_beam_with_the_agents_turns():
    scenario = Secure(users=1, rician_factor=1e4, outage_penalty=0, best_beam_draws=2)

    def run(keys):
        layouts = jax.vmap(scenario.draw)(keys)
        return [scenario.methods()[m](scenario, keys, layouts) for m in ("search", "best_beam")]

    found, best = (
        np.round(np.angle(plan.reflection[..., 1]) * 16 / np.pi)
        for plan in jax.jit(run)(jax.random.split(KEY, 64))
    )
    assert set(((np.diff(found) + 16) % 32 - 16).ravel()) <= set(scenario.turns)
    assert np.mean(abs((found - best + 16) % 32 - 16)[:, -1] <= 1) > 0.85
