import jax
import numpy as np
import pytest
import scipy

from ris_jax.agents.sac import SAC
from tests import probes

SMALL = SAC(
    hidden=(16,),
    environments=8,
    batch_size=64,
    replay_size=2000,
    warmup_steps=0,
    learning_rate=1e-2,
    decay=3e-3,
    discount=0.8,
    target_rate=0.1,
    temperature=0.01,
)


@pytest.mark.parametrize(
    ("probe", "value"), [(probes.delayed_reward, 0.8), (probes.endless_reward, 5.0)]
)
def test_critics_learn_known_values_once_the_temperature_has_fallen(probe, value):
    env, seen = probe(discrete=False), probes.seeing(1, 0)
    learner = probes.train_on(SMALL, probe, 1000).learner
    action = SMALL.act(learner.actor, env, None, seen)
    found = [float(SMALL.value(critic, seen, action)) for critic in learner.critics]
    assert found == pytest.approx([value] * 2, rel=0.03)


def test_the_actor_finds_each_best_action_at_the_target_entropy():
    env, agent = probes.follow_the_sign(discrete=False), SMALL.replace(hidden=(32,))
    learner = probes.train(agent, env._replace(one_step=True), 1500).learner
    found = [float(agent.act(learner.actor, env, None, probes.seeing(s, 0))[0]) for s in (1, -1)]
    assert found == pytest.approx([0.5, -0.5], abs=0.12)
    sample = jax.vmap(lambda key: agent.sample(learner.actor, env, key, probes.seeing(1, 0)))
    raw, log_density = jax.jit(sample)(jax.random.split(jax.random.key(0), 4000))
    entropy = scipy.stats.differential_entropy(np.tanh(raw[:, 0]))
    assert -log_density.mean() == pytest.approx(entropy, abs=0.05)
    assert entropy == pytest.approx(-1, abs=0.3)
