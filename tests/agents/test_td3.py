import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax.agents import replay
from ris_jax.agents.td3 import TD3
from ris_jax.presets import read_preset
from tests import probes, small

SMALL = TD3(
    hidden=(32,),
    environments=8,
    batch_size=64,
    replay_size=2000,
    warmup_steps=0,
    learning_rate=1e-2,
    decay=3e-3,
    discount=0.8,
    target_rate=0.1,
)


@pytest.mark.parametrize(
    ("probe", "value"),
    [(probes.single_reward, 1.0), (probes.delayed_reward, 0.8), (probes.endless_reward, 5.0)],
)
def test_critics_learn_known_values_and_bootstrap_through_time_limits(probe, value):
    env, seen = probe(discrete=False), probes.seeing(1, 0)
    learner = probes.train_on(SMALL, probe, 1500).learner
    action = SMALL.act(learner.actor, env, None, seen)
    found = [float(SMALL.value(critic, seen, action)) for critic in learner.critics]
    assert found == pytest.approx([value] * 2, rel=0.03)


def test_ddpg_learns_a_delayed_value_and_the_best_action_with_one_critic():
    ddpg = SMALL.replace(**{k: v for k, v in read_preset("agent", "ddpg").items() if k[0] != "_"})
    env, seen = probes.follow_the_sign(discrete=False, length=2), probes.seeing(1, 0)
    agent = ddpg.replace(noise_start=0.6, noise_end=0.4, saturation_penalty=1e-3)
    learner = probes.train(agent, env, 1500).learner
    (critic,), action = learner.critics, agent.act(learner.actor, env, None, seen)
    assert action[0] == pytest.approx(0.5, abs=0.12)
    assert agent.value(critic, seen, action) == pytest.approx(1.8, abs=0.15)


@pytest.mark.parametrize("one_step", [False, True])
def test_the_actor_finds_the_best_action_in_each_state(one_step):
    env = probes.follow_the_sign(discrete=False)._replace(one_step=one_step)
    agent = SMALL.replace(noise_start=0.6, noise_end=0.4, saturation_penalty=1e-3)
    train, on = (probes.train, env) if one_step else (probes.train_on, probes.follow_the_sign)
    weights = agent.weights(train(agent, on, 2000))
    found = [float(agent.act(weights, env, None, probes.seeing(sign, 0))[0]) for sign in (1, -1)]
    assert found == pytest.approx([0.5, -0.5], abs=0.12)


@pytest.mark.parametrize(("noise", "correlation"), [("gaussian", 0.0), ("ou", 0.85)])
def test_noise_has_unit_variance_and_the_stated_memory(noise, correlation):
    last = np.random.default_rng(0).normal(size=20_000)
    following = TD3(noise=noise).next_noise(jax.random.key(0), jnp.asarray(last))
    assert following.var() == pytest.approx(1, abs=0.04)
    assert np.corrcoef(last, following)[0, 1] == pytest.approx(correlation, abs=0.02)


def test_the_learning_rate_decays_with_the_updates():
    optimizer = TD3(decay=0.5).gradient_step(0.1)
    state, sizes = optimizer.init(jnp.zeros(())), []
    for _ in range(3):
        change, state = optimizer.update(jnp.ones(()), state)
        sizes.append(-float(change))
    assert sizes == pytest.approx([0.1, 0.1 / 1.5, 0.05], rel=1e-4)


@pytest.mark.parametrize(("every", "wanted"), [(1, [1, 0.8, 0.6, 0.4]), (2, [1, 0.6, 0.2, 0.2])])
def test_annealing_counts_environment_steps_for_a_delayed_actor_too(every, wanted):
    agent = TD3(environments=20, updates=2, anneal_steps=40, anneal_to=0.2)
    optimizer = agent.gradient_step(1.0, every)
    state, sizes = optimizer.init(jnp.zeros(())), []
    for _ in wanted:
        change, state = optimizer.update(jnp.ones(()), state)
        sizes.append(-float(change))
    assert sizes == pytest.approx(wanted, rel=1e-4)


def test_the_early_penalty_is_gone_after_the_exploration():
    agent = TD3(environments=10, exploration_steps=100, saturation_penalty=0.5, early_penalty=2)
    found = agent.saturation(jnp.array([1.0, 3.0]), jnp.array([0, 5, 10, 20]))
    assert found.tolist() == pytest.approx([12.5, 7.5, 2.5, 2.5])


def test_replay_keeps_the_newest_batches_and_samples_only_what_is_stored():
    memory = replay.empty_replay(jnp.zeros(2), 5)
    memory = replay.store(memory, jnp.array([1.0, 2.0]), 0)
    assert set(replay.sample(jax.random.key(0), memory, 2, 50).tolist()) == {1, 2}
    for iteration in (1, 2, 3):
        memory = replay.store(memory, jnp.array([1.0, 2.0]) + 2 * iteration, iteration)
    assert memory.tolist() == [7, 8, 3, 4, 5, 6]


def test_an_accelerators_steps_without_branches_learn_the_same(monkeypatch):
    agent = TD3(
        hidden=(4,), environments=2, batch_size=4, warmup_steps=6, updates=3, replay_size=32
    )
    env = probes.delayed_reward(False)
    with_branches = probes.train(agent, env, 9).learner
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    small.assert_same(probes.train(agent, env, 9).learner, with_branches, rtol=1e-4, atol=1e-6)
