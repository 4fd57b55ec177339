import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from ris_jax.agents import ppo_estimates as estimates
from ris_jax.agents.ppo import PPO
from ris_jax.agents.ppo_distributions import Categorical, Gaussian
from ris_jax.agents.ppo_tree import TreePPO
from ris_jax.environment import Observation
from ris_jax.fields import InputError
from ris_jax.scenarios.mmwave import MmWave
from tests import probes

SMALL = {
    "environments": 16,
    "rollout_steps": 4,
    "minibatches": 1,
    "hidden": (16,),
    "critic_hidden": (16,),
    "critic_learning_rate": 0.05,
    "discount": 0.75,
    "anneal_steps": 20_000,
}
TREE = {"feature_depth": 1, "decision_depth": 1, "intermediate": 2, "rules": 3, "rule_rounds": 1}


@pytest.mark.parametrize(
    ("probe", "actions", "expected"),
    [
        (probes.single_reward, "discrete", 1),
        (probes.delayed_reward, "continuous", 0.75),
        (probes.endless_reward, "discrete", 1 / (1 - 0.75)),
    ],
)
def test_the_critic_learns_known_values(probe, actions, expected):
    agent = PPO(actions=actions, **SMALL)
    weights = agent.weights(probes.train_on(agent, probe, 300))
    assert jax.jit(PPO.value)(agent, weights, probes.seeing(1, 0)) == pytest.approx(expected, 0.02)


def answers(agent, env, state, seen):
    """What each of the trained agent's policies does."""

    @jax.jit
    def finish_and_act(weights, key):
        weights = agent.finish(key, weights, env, None)
        return {name: act(agent, weights, env, key, seen) for name, act in agent.policies().items()}

    return jax.device_get(finish_and_act(agent.weights(state), jax.random.key(1)))


@pytest.mark.parametrize(("actions", "best"), [("discrete", [1, 0]), ("continuous", [0.5, -0.5])])
@pytest.mark.parametrize(("kind", "fields"), [(PPO, {}), (TreePPO, TREE)])
def test_every_policy_follows_the_context(kind, fields, actions, best):
    agent = kind(actions=actions, **SMALL, **fields)
    both = Observation(np.array([[1.0, 0.0], [-1.0, 0.0]]))
    state = probes.train_on(agent, probes.follow_the_sign, 300)
    for name, found in answers(agent, probes.follow_the_sign(agent.discrete), state, both).items():
        np.testing.assert_allclose(found[:, 0], best, atol=0.1, err_msg=name)


def test_masked_choices_are_never_taken_in_heads_of_different_sizes():
    seen = Observation(np.array([1.0, 0.0]), np.array([True, True, False, True, True]))
    agent, env = TreePPO(**SMALL, **TREE), probes.masked_heads()
    found = answers(agent, env, probes.train(agent, env, 300), seen)
    assert {name: action.tolist() for name, action in found.items()} == {
        f"ppo_cdt{way}": [1, 1] for way in ("", "_hard", "_pruned", "_axis", "_rules")
    }


def test_one_program_serves_all_seeds_rates_and_chunks():
    env, agent = probes.follow_the_sign(True), PPO(**SMALL | {"minibatches": 2, "optimizer": "sgd"})

    @jax.jit
    @chex.assert_max_traces(1)
    def chunk(agent, states, start, stop):
        return jax.vmap(lambda state: agent.train_chunk(state, start, stop, env, None))(states)

    def initialise(key):
        return jax.tree.map(lambda x: x.astype(x.dtype), agent.init(key, env, None))

    states = jax.jit(jax.vmap(initialise))(jax.random.split(jax.random.key(0)))
    whole = chunk(agent, states, 0, 6).trained
    chex.assert_trees_all_equal(chunk(agent, chunk(agent, states, 0, 2), 2, 6).trained, whole)
    faster = chunk(agent.replace(learning_rate=0.1, clip=0.3), states, 0, 6).trained
    usual, changed = (np.asarray(each["actor"]["Dense_1"]["bias"]) for each in (whole, faster))
    assert (usual != changed).all()
    assert (usual[0] != usual[1]).all()


def test_it_learns_the_mmwave_downlink():
    scenario = MmWave(antennas=2, users=2, surfaces=1, elements=4, power_dbm=60)
    agent = PPO(**SMALL | {"environments": 128, "rollout_steps": 1, "learning_rate": 0.01})
    env = scenario.environment(True)

    @jax.jit
    def greedy_rates(key):
        start = agent.init(key, env, scenario)
        # Both policies play the draws that training would have met next.
        end = agent.train_chunk(start, 0, 100, env, scenario)
        draws, seen = end.episodes
        actions = jnp.stack([agent.act(agent.weights(s), env, key, seen) for s in (start, end)])
        step = jax.vmap(jax.vmap(env.step, (None, 0, 0, None)), (None, None, 0, None))
        return step(key, draws, actions, scenario)[1].reward.mean(1)

    before, after = greedy_rates(jax.random.key(0))
    assert after > 1.2 * before


def test_advantages_are_discounted_sums_within_an_episode():
    random = np.random.default_rng(0)
    errors, ended = random.normal(size=(12, 3)), random.random((12, 3)) < 0.25
    expected = np.zeros_like(errors)
    for start, column in np.ndindex(errors.shape):
        for step in range(start, 12):
            expected[start, column] += 0.7 ** (step - start) * errors[step, column]
            if ended[step, column]:
                break
    found = jax.jit(estimates.advantages)(errors, ended, 0.7)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_clip_stops_only_the_gradients_that_would_move_further():
    ratio, advantage = np.array([0.5, 1.1, 1.5] * 2), np.repeat([2.0, -2.0], 3)
    slope = jax.jit(jax.vmap(jax.grad(estimates.clipped_objective), (0, 0, None)))
    assert slope(ratio, advantage, 0.2).tolist() == [2, 2, 0, 0, -2, -2]


def test_shuffles_are_uniform_permutations():
    orders = np.asarray(
        jax.jit(estimates.shuffles, static_argnums=(1, 2))(jax.random.key(0), 3000, 3)
    )
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert list(map(tuple, distinct)) == list(itertools.permutations(range(3)))
    assert stats.chisquare(counts).pvalue > 0.01


def test_running_moments_equal_those_of_all_batches():
    batches = np.random.default_rng(1).normal(np.arange(4)[:, None, None], 2, (4, 50, 3))
    moments = {"mean": np.zeros(3), "variance": np.ones(3)}
    for count, batch in enumerate(batches):
        moments = estimates.merge_moments(moments, batch, count)
    np.testing.assert_allclose(moments["mean"], batches.mean((0, 1)))
    np.testing.assert_allclose(moments["variance"], batches.var((0, 1)))


def test_a_feature_that_never_varied_is_not_magnified():
    moments = {"mean": np.array([0.0, 300.0, 2.0]), "variance": np.array([0.0, 1e-9, 0.25])}
    found = jax.jit(estimates.standardized)(moments, np.array([1.0, 301.0, 3.0]))
    assert found.tolist() == [1, 1, 2]


def test_distributions_match_scipy():
    @jax.jit
    def measure(policy, action):
        return policy.log_probability(action), policy.entropy()

    logits = np.array([[0.3, -1.0, 2.0], [1.0, -np.inf, 0.0]])
    chances = special.softmax(logits, 1)
    expected = np.log(chances[0, 1] * chances[1, 2]), stats.entropy(chances, axis=1).sum()
    np.testing.assert_allclose(measure(Categorical(logits), np.array([1, 2])), expected, 1e-5)
    mean, std, action = np.array([[0.2, -0.9], [0.5, 2.0], [1.4, 0.0]])
    normal = stats.multivariate_normal(mean, std**2)
    expected = normal.logpdf(action), normal.entropy()
    np.testing.assert_allclose(measure(Gaussian(mean, np.log(std)), action), expected, 1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"minibatches": 7}, "agent.minibatches .* must divide"),
        ({"actions": "both"}, "agent.actions must be"),
        ({"clip": 0}, "agent.clip must be"),
        ({"feature_depth": -1}, "agent.feature_depth must be"),
        ({"rules": 0}, "agent.rules must be"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        TreePPO(**fields)
