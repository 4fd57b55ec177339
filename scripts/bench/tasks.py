"""The training tasks, and each one's environment as every library wants it."""

from typing import Any, NamedTuple

import gymnasium
import gymnax
import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Timestep
from ris_jax.experiments.config import build_scenario
from ris_jax.gym import ScenarioVectorEnv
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
    def classic(self) -> bool:
        return isinstance(self.environment, str)


TASKS = {
    "dqn, CartPole": Task("dqn", "CartPole-v1", 1, 32, 256),
    "td3, Pendulum": Task("td3", "Pendulum-v1", 1, 256, 128),
    "ppo, CartPole": Task("ppo", "CartPole-v1", 64, 512, 16),
    # The peers' DQN has one head, as the paper's formulation of the flight has.
    "dqn, uav": Task("dqn", {"name": "uav", "formulation": "paper"}, 16, 32, 64),
    "td3, mmwave": Task("td3", {"name": "mmwave"}, 16, 256, 64),
    "ppo, secure": Task("ppo", {"name": "secure"}, 64, 512, 4),
}


class Classic(Scenario):
    """One of gymnax's environments as a scenario, so that both JAX sides run the same code."""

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


class ForGymnax(environment.Environment):
    """One of this project's scenarios behind gymnax's interface, which rejax takes."""

    def __init__(self, task: Task) -> None:
        self.scenario = scenario_of(task)
        self.env = self.scenario.environment(task.agent != "td3")

    def reset_env(self, key: Any, params: Any) -> tuple[Any, Any]:
        state, seen = self.env.reset(key, self.scenario)
        return seen.features, state

    def step_env(self, key: Any, state: Any, action: Any, params: Any) -> tuple[Any, ...]:
        state, step = self.env.step(key, state, jnp.atleast_1d(action), self.scenario)
        return step.observation.features, state, step.reward, step.terminated | step.truncated, {}

    def action_space(self, params: Any) -> spaces.Space:
        if isinstance(actions := self.env.actions, Continuous):
            return spaces.Box(-1, 1, (actions.size,))
        return spaces.Discrete(*actions.sizes)

    def observation_space(self, params: Any) -> spaces.Space:
        shape = jax.eval_shape(self.env.blank_observation, self.scenario).features.shape
        return spaces.Box(-jnp.inf, jnp.inf, shape)


class ForBaselines(VecEnv):
    """This project's vector environment, which is Stable-Baselines3's fastest way to run it."""

    def __init__(self, task: Task) -> None:
        scenario, discrete = scenario_of(task), task.agent != "td3"
        self.envs = envs = ScenarioVectorEnv(scenario, task.environments, discrete, "SameStep")
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        return self.envs.reset(seed=0)[0]

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[Any, ...]:
        features, rewards, terminated, truncated, info = self.envs.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        for row in (terminated | truncated).nonzero()[0]:
            infos[row]["terminal_observation"] = info["final_obs"][row]
            infos[row]["TimeLimit.truncated"] = truncated[row]
        return features, rewards, terminated | truncated, infos

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, name)] * self.num_envs

    def env_is_wrapped(self, *_: Any) -> list[bool]:
        return [False] * self.num_envs

    close = set_attr = env_method = None


def baselines_environment(task: Task) -> VecEnv:
    """For Stable-Baselines3."""
    if task.classic:
        return DummyVecEnv([lambda: gymnasium.make(task.environment)] * task.environments)
    return ForBaselines(task)
