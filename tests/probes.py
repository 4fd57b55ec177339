"""Tiny environments whose values are known, and a way to train any agent on one."""

import jax
import jax.numpy as jnp

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Timestep


def _environment(reward, actions, *, context=False, length=1, terminates=True, allowed=None):
    """`reward(key, features, steps taken, action)`; the features are a ±1 context and the step."""

    def observe(state):
        return Observation(jnp.array([state[0], state[1] * terminates], float), allowed)

    def reset(key, params):
        sign = jax.random.rademacher(key, (), float) if context else jnp.ones(())
        state = (sign, jnp.zeros((), int))
        return state, observe(state)

    def step(key, state, action, params):
        gained = jnp.asarray(reward(key, *state, action), float)
        state = (state[0], state[1] + 1)
        over = state[1] >= length
        return state, Timestep(observe(state), gained, over & terminates, over & (not terminates))

    return Environment(reset, step, actions)


def _actions(discrete):
    return Discrete((2,)) if discrete else Continuous(1)


def single_reward(discrete):
    """One step with reward 1, then termination: V = 1."""
    return _environment(lambda *_: 1.0, _actions(discrete))


def endless_reward(discrete):
    """Reward 1 for ever, cut off every 3 steps: V = 1/(1 - discount)."""
    return _environment(lambda *_: 1.0, _actions(discrete), length=3, terminates=False)


def delayed_reward(discrete):
    """Reward 1 on the second and last step: V = discount at features (1, 0)."""
    return _environment(lambda key, sign, steps, action: steps, _actions(discrete), length=2)


def follow_the_sign(discrete, length=1):
    """The best action is 1 or 0.5 when the first feature is +1, and 0 or -0.5 when it is -1."""

    def reward(key, sign, steps, action):
        return action[0] == (sign > 0) if discrete else (length > 1) - (action[0] - sign / 2) ** 2

    return _environment(reward, _actions(discrete), context=True, length=length)


def masked_heads():
    """Heads of 3 and 2 choices that pay their index. Choice 2 is masked, so (1, 1) is best."""
    allowed = jnp.array([True, True, False, True, True])
    return _environment(lambda *step: step[-1].sum(), Discrete((3, 2)), allowed=allowed)


def train(agent, env, iterations, seed=0):
    """The agent's state after `iterations` on `env`."""

    def run(key):
        return agent.train_chunk(agent.init(key, env, None), 0, iterations, env, None)

    return jax.jit(run)(jax.random.key(seed))


def train_on(agent, probe, iterations):
    """`train` on one of `ALIKE`, which all share one program."""
    return _train_on_any(agent, ALIKE.index(probe), iterations)


ALIKE = [single_reward, delayed_reward, endless_reward, follow_the_sign]


@jax.jit
def _train_on_any(agent, which, iterations):
    envs = [probe(agent.discrete) for probe in ALIKE]
    env = Environment(
        lambda *given: jax.lax.switch(which, [env.reset for env in envs], *given),
        lambda *given: jax.lax.switch(which, [env.step for env in envs], *given),
        _actions(agent.discrete),
    )
    return train(agent, env, iterations)


def seeing(*features):
    return Observation(jnp.array(features, float))
