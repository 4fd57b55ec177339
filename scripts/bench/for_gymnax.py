"""This project's scenarios behind gymnax's interface, which rejax and ajax-rl take."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from ris_jax.environment import Continuous
from scripts.bench.tasks import Task, scenario_of


@struct.dataclass
class State:
    own: Any
    features: Any
    time: int = struct.field(pytree_node=False, default=0)
    """It stands still, as the scenario ends its own episodes."""


class ForGymnax(environment.Environment):
    """The scenario of a task."""

    def __init__(self, task: Task) -> None:
        self.scenario = scenario_of(task)
        self.inner = self.scenario.environment(task.discrete)

    def reset_env(self, key: Any, params: Any) -> tuple[Any, Any]:
        state, seen = self.inner.reset(key, self.scenario)
        return seen.features, State(state, seen.features)

    def step_env(self, key: Any, state: Any, action: Any, params: Any) -> tuple[Any, ...]:
        own, step = self.inner.step(key, state.own, jnp.atleast_1d(action), self.scenario)
        features, ended = step.observation.features, step.terminated | step.truncated
        return features, State(own, features), step.reward, ended, {}

    def get_obs(self, state: State, params: Any) -> Any:
        return state.features

    def action_space(self, params: Any) -> spaces.Space:
        if isinstance(actions := self.inner.actions, Continuous):
            return spaces.Box(-1, 1, (actions.size,))
        return spaces.Discrete(*actions.sizes)

    def observation_space(self, params: Any) -> spaces.Space:
        shape = jax.eval_shape(self.inner.blank_observation, self.scenario).features.shape
        return spaces.Box(-jnp.inf, jnp.inf, shape)
