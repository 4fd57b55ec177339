"""The training tasks, and each one's environment as every library wants it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnax

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Timestep
from ris_jax.experiments.config import build_scenario
from ris_jax.scenarios.base import Scenario

HIDDEN, REPLAY, WARM_UP = (64, 64), 10_000, 256
ROLLOUT, EPOCHS, MINIBATCHES = 32, 4, 4
LEARNING_RATE, DISCOUNT, TARGET_RATE, EPSILON, NOISE = 1e-3, 0.99, 0.01, 0.1, 0.2


class Task(NamedTuple):
    """What all libraries share. Off-policy agents make one update for each step of all episodes."""

    agent: str
    environment: str | dict[str, str]
    """A Gymnasium id, or the fields of one of this project's scenarios."""
    environments: int
    batch: int
    iterations: int
    """In one timed run of one seed."""

    @property
    def steps_per_iteration(self) -> int:
        return self.environments * (ROLLOUT if self.agent == "ppo" else 1)

    @property
    def discrete(self) -> bool:
        return self.agent in ("dqn", "ppo")

    @property
    def classic(self) -> bool:
        return isinstance(self.environment, str)


class Learners(NamedTuple):
    """Some seeds of one library."""

    advance: Callable[[int], None]
    """Trains every seed for so many iterations."""
    act: Callable[[int, Any], Any] | None
    """One seed's greedy action, in Gymnasium's units; None for a library that is only timed."""


TASKS = {
    "dqn, CartPole": Task("dqn", "CartPole-v1", 1, 32, 256),
    "td3, Pendulum": Task("td3", "Pendulum-v1", 1, 256, 128),
    "sac, Pendulum": Task("sac", "Pendulum-v1", 1, 256, 128),
    "ppo, CartPole": Task("ppo", "CartPole-v1", 64, 512, 16),
    # The peers' DQN has one head, as the paper's formulation of the flight has.
    "dqn, uav": Task("dqn", {"name": "uav", "formulation": "paper"}, 16, 32, 64),
    "td3, mmwave": Task("td3", {"name": "mmwave"}, 16, 256, 64),
    "ppo, secure": Task("ppo", {"name": "secure"}, 64, 512, 4),
}


class Classic(Scenario):
    """One of gymnax's environments as a scenario, so that both JAX sides run the same code."""

    # It is only trained on.
    metrics = draw = methods = follow = score = export = None

    def environment(self, discrete: bool) -> Environment:
        env, params = gymnax.make(self.name)

        def reset(key: Any, _: Any) -> tuple[Any, Observation]:
            features, state = env.reset_env(key, params)
            return state, Observation(features)

        def step(key: Any, state: Any, action: Any, _: Any) -> tuple[Any, Timestep]:
            # Pendulum's torque runs from -2 to 2.
            action = action[0] if discrete else 2 * action[0]
            features, state, reward, done, _ = env.step_env(key, state, action, params)
            late = state.time >= params.max_steps_in_episode
            return state, Timestep(Observation(features), reward, done & ~late, late)

        return Environment(reset, step, Discrete((2,)) if discrete else Continuous(1))


def scenario_of(task: Task) -> Scenario:
    """For this project's agents."""
    return Classic(name=task.environment) if task.classic else build_scenario(task.environment)
