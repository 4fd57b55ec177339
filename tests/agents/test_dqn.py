import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax.agents.dqn import DQN
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Discrete, Environment, Observation, Timestep
from tests import probes

QUICK = DQN(
    hidden=(16,),
    environments=8,
    batch_size=32,
    replay_size=512,
    warmup_steps=32,
    learning_rate=0.01,
    decay=0.01,
    discount=0.8,
    target_rate=0.1,
    exploration_steps=1000,
    epsilon_end=0.5,
)
both = pytest.mark.parametrize("agent", [QUICK, QUICK.replace(double=True)], ids=["dqn", "ddqn"])


def learned_values(agent, probe, first=(1, 0), second=(1, 0)):
    """Both actions' values at two observations."""
    weights = agent.weights(probes.train_on(agent, probe, 1000))
    return agent.values(weights, probe(True), Observation(np.float32([first, second])))[:, 0]


@both
def test_a_single_reward_is_learned_at_its_scale(agent):
    values = learned_values(agent.replace(reward_scale=3), probes.single_reward)
    np.testing.assert_allclose(values, 3, atol=0.02)


@both
def test_termination_ends_the_sum_and_earlier_rewards_are_discounted(agent):
    values = learned_values(agent, probes.delayed_reward, second=(1, 1))
    np.testing.assert_allclose(values, [[0.8, 0.8], [1, 1]], atol=0.02)


@both
def test_values_bootstrap_through_a_time_limit(agent):
    values = learned_values(agent, probes.endless_reward)
    np.testing.assert_allclose(values, 1 / (1 - 0.8), atol=0.05)


@both
def test_the_action_follows_the_observation(agent):
    values = learned_values(agent, probes.follow_the_sign, first=(-1, 0))
    np.testing.assert_allclose(values, np.eye(2), atol=0.02)


def test_centred_targets_keep_the_gaps_between_values_and_drop_their_offset():
    papers = {"normalization": "batch", "optimizer": "rmsprop"}
    agent = QUICK.replace(centered=True, loss="huber", **papers)
    # Half of the actions are greedy and half random, so the mean reward is 3/4.
    values = learned_values(agent, probes.follow_the_sign, first=(-1, 0))
    np.testing.assert_allclose(values, np.eye(2) - 0.75, atol=0.1)


@pytest.mark.parametrize("mixing", ["independent", "mean"])
def test_each_head_finds_its_best_choice_and_never_takes_a_masked_one(mixing):
    agent, env = QUICK.replace(mixing=mixing, double=True), probes.masked_heads()
    state = probes.train(agent, env, 500)
    act = jax.jit(lambda seen: agent.act(agent.weights(state), env, None, seen))
    assert act(state.episodes.observation)[0].tolist() == [1, 1]
    assert np.unique(state.replay.action, axis=0).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


def noisy_second_step():
    """Nothing on the first step, then noise of mean 0 for any of 10 actions: every value is 0."""

    def observe(steps):
        return Observation(jax.nn.one_hot(steps, 2))

    def step(key, steps, action, params):
        reward = steps * jax.random.normal(key)
        return steps + 1, Timestep(observe(steps + 1), reward, steps == 1, jnp.array(False))

    return Environment(lambda key, params: (jnp.array(0), observe(0)), step, Discrete((10,)))


def test_dqn_overestimates_noise_and_ddqn_far_less():
    env = noisy_second_step()
    # The target lags by more than the replay remembers, so the two networks err independently.
    lagging = {"replay_size": 128, "target_every": 100, "target_rate": 1.0}
    agent = QUICK.replace(
        hidden=(), discount=1, learning_rate=0.05, decay=0, epsilon_end=1, **lagging
    )

    def first_values(agent):
        def one(seed):
            weights = agent.weights(probes.train(agent, env, 300, seed))
            return agent.values(weights, env, probes.seeing(1, 0)).mean()

        return np.asarray(jax.jit(lambda seeds: jax.lax.map(one, seeds))(np.arange(32)))

    single, double = first_values(agent), first_values(agent.replace(double=True))
    assert single.min() > 0
    assert single.mean() > 0.4
    assert abs(double.mean()) < single.mean() / 3


def test_a_wide_output_layer_gets_the_same_update_from_a_small_batch_as_from_its_copies():
    agent = QUICK.replace(double=True, normalization="batch", learning_rate=1e-3)
    env, random = probes.masked_heads()._replace(actions=Discrete((7, 5))), np.random.default_rng(0)
    seen, after = (Observation(random.normal(size=(3, 2))) for _ in range(2))
    ended, action = np.zeros(3, bool), np.array([[6, 0], [2, 4], [6, 3]])
    batch = Transition(seen, action, random.normal(size=3), after, ended, ended)

    @jax.jit
    def gradient_moments(batch):
        online, target = jax.random.split(jax.random.key(0))
        online, target = (agent.init_learner(k, env, probes.seeing(0, 0)) for k in (online, target))
        return agent.learn(None, online._replace(target=target.target), batch, 0, env)[0].optimizer

    # Six values are fewer than the twelve outputs, and eighteen are more.
    copies = jax.tree.map(lambda rows: np.concatenate([rows] * 3), batch)
    chex.assert_trees_all_close(gradient_moments(batch), gradient_moments(copies), atol=1e-6)
