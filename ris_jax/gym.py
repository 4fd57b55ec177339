"""Scenarios as Gymnasium environments. Importing this module registers them.

Keywords of ``gymnasium.make`` and ``gymnasium.make_vec`` are the scenario's fields, with ``bits``,
``surface`` and ``objective``, and ``discrete`` to choose the kind of action.
``scenario`` takes another name or an object.
"""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ris_jax.compiling import with_leaves
from ris_jax.environment import Continuous, Observation, Timestep
from ris_jax.experiments.config import SCENARIO_KEYWORDS, as_fields, build_scenario, configure
from ris_jax.fields import Count, InputError, Natural, checked
from ris_jax.scenarios.base import Scenario

IDS = {"MmWave": "mmwave", "Rician": "rician", "Uav": "uav", "Secure": "secure"}
IDS |= {"Moving": "moving"}
MAX_CONSTANT = 1024
IN_TURN = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
"""A step's kernels are too short to repay handing them to other threads."""


class _Compiled:
    """A scenario's spaces, and its environment as two programs over `count` episodes.

    Each episode carries a key of its own, so it depends on its own seed alone.
    """

    def __init__(
        self, count: int, scenario: str | Scenario, discrete: bool | None, fields: dict[str, Any]
    ) -> None:
        top_level = [fields.pop(name, None) for name in SCENARIO_KEYWORDS]
        if isinstance(scenario, str):
            chosen = build_scenario(as_fields("scenario", scenario) | fields, *top_level)
        else:
            chosen = build_scenario(scenario.replace(**fields), *top_level)
        self.scenario = chosen = chosen.prepared(0, "vector")
        if discrete is None:
            usual: Any = configure(chosen).agent
            discrete = usual.discrete or usual.inputs != "vector"
        self.discrete = discrete
        self.env, self.count = chosen.environment(discrete), count
        # Each argument costs more than a kernel does, so all but the data become constants.
        leaves = jax.tree.leaves(on_device := jax.device_put(chosen))
        self.data = {n: leaf for n, leaf in enumerate(leaves) if leaf.size > MAX_CONSTANT}
        self._scenario = functools.partial(with_leaves, on_device)
        largest = np.finfo(np.float32).max
        shape = self.env.blank_observation(chosen).features.shape
        self.observation_space = gymnasium.spaces.Box(-largest, largest, shape, np.float32)
        self.action_space: gymnasium.Space[Any]
        if isinstance(actions := self.env.actions, Continuous):
            self.action_space = gymnasium.spaces.Box(-1, 1, (actions.size,), np.float32)
        elif len(actions.sizes) == 1:
            self.action_space = gymnasium.spaces.Discrete(actions.sizes[0])
        else:
            self.action_space = gymnasium.spaces.MultiDiscrete(list(actions.sizes))
        self._reset = jax.jit(self._reset_some)
        self._step = jax.jit(self._step_all, donate_argnames="before", compiler_options=IN_TURN)
        self.state: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Programs cannot be pickled, so a copy compiles its own.
        return type(self), (self.count, self.scenario, self.discrete, {}), {"state": self.state}

    def reset(self, words: np.ndarray | None, which: np.ndarray | None = None) -> Observation:
        """Restart all episodes, or those marked in `which`, from these keys or else their own."""
        before = None if which is None else self.state
        words = self.state[0] if words is None else words
        self.state, observation = self._reset(self.data, words, before, which)
        return jax.tree.map(np.array, observation)

    def step(self, actions: Any, batch: tuple[int, ...]) -> Timestep:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        changed, fetched = self._step(self.data, self.state[1:], self._checked(actions, batch))
        self.state, end = (self.state[0], *changed), 3 + self.observation_space.shape[0]
        rows: Any = np.array(fetched)
        allowed = rows[:, end:] > 0 if rows.shape[1] > end else None
        return Timestep(Observation(rows[:, 3:end], allowed), rows[:, 0], *(rows[:, 1:3].T > 0))

    def _checked(self, actions: Any, batch: tuple[int, ...]) -> np.ndarray:
        actions, kind = np.asarray(actions), self.env.actions
        size = kind.size if isinstance(kind, Continuous) else len(kind.sizes)
        if actions.shape != (*batch, size) and (size > 1 or actions.shape != batch):
            wanted = (*batch, *(self.action_space.shape or ()))
            raise InputError(
                f"an action of shape {actions.shape} is not in {self.action_space}; give {wanted}"
            )
        actions = actions.reshape(self.count, size)
        if isinstance(kind, Continuous):
            if np.isfinite(actions).all():
                return np.clip(actions, -1, 1).astype(np.float32)
        elif ((actions >= 0) & (actions < kind.sizes) & (actions % 1 == 0)).all():
            return actions.astype(np.int32)
        raise InputError(f"the action {actions.tolist()} is not in {self.action_space}")

    def _reset_some(self, data: Any, words: Any, before: Any, which: Any) -> Any:
        def one(words: Any) -> Any:
            reset_key, key = jax.random.split(
                jax.random.fold_in(jax.random.key(words[0]), words[1])
            )
            state, observation = self.env.reset(reset_key, self._scenario(data))
            # Steps have their own stream, so the next episode does not depend on their number.
            step_words = jax.random.key_data(jax.random.fold_in(key, 1))
            return (jax.random.key_data(key), step_words, state), observation

        fresh, observation = jax.vmap(one)(words)
        if before is not None:
            fresh = jax.tree.map(functools.partial(jax.vmap(jnp.where), which), fresh, before)
        return fresh, observation

    def _step_all(self, data: Any, before: Any, actions: Any) -> Any:
        """The next state, and each episode's whole timestep as one row, to be fetched at once."""

        def one(words: Any, state: Any, action: Any) -> Any:
            key, step_key = jax.random.split(jax.random.wrap_key_data(words))
            state, (seen, *outcome) = self.env.step(step_key, state, action, self._scenario(data))
            return (jax.random.key_data(key), state), jnp.hstack(jax.tree.leaves((outcome, seen)))

        return jax.vmap(one)(before[0], before[1], actions)


class ScenarioEnv(gymnasium.Env):
    """One episode at a time. Where choices are masked, ``info["action_mask"]`` has them."""

    def __init__(
        self,
        scenario: str | Scenario,
        discrete: bool | None = None,
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        self._compiled = compiled = _Compiled(1, scenario, discrete, fields)
        self.scenario = compiled.scenario
        self.observation_space, self.action_space = (
            compiled.observation_space,
            compiled.action_space,
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation = self._compiled.reset(_words(self.np_random))
        return _features(observation)[0], _first(_info(observation))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated = self._compiled.step(action, ())
        outcome = float(reward[0]), bool(terminated[0]), bool(truncated[0])
        return _features(observation)[0], *outcome, _first(_info(observation))


class ScenarioVectorEnv(VectorEnv):
    """`num_envs` episodes in one compiled step, restarted as `autoreset_mode` says."""

    def __init__(
        self,
        scenario: str | Scenario,
        num_envs: int = 1,
        discrete: bool | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        self.num_envs = checked("num_envs", num_envs, Count)
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self._compiled = compiled = _Compiled(self.num_envs, scenario, discrete, fields)
        self.scenario = compiled.scenario
        self.single_observation_space = compiled.observation_space
        self.single_action_space = compiled.action_space
        self.observation_space = batch_space(compiled.observation_space, self.num_envs)
        self.action_space = batch_space(compiled.action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Any, dict[str, Any]]:
        """A single `seed` gives episode i the seed ``seed + i``, as in Gymnasium's own."""
        seeds: Any = checked("seed", seed, Natural | tuple[Natural | None, ...] | None)
        if isinstance(seeds, int):
            super().reset(seed=seeds)
            seeds = range(seeds, seeds + self.num_envs)
        seeds = [None] * self.num_envs if seeds is None else seeds
        which = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs))
        if (len(seeds), which.shape, which.dtype) != (self.num_envs, (self.num_envs,), bool):
            raise InputError(f"give {self.num_envs} seeds, and as many booleans in reset_mask")
        begun = self._compiled.state is not None
        words = np.array(self._compiled.state[0]) if begun else _words(self.np_random, len(seeds))
        for index, own in enumerate(seeds):
            words[index] = words[index] if own is None else _words(np.random.default_rng(own))
        if begun and not which.all():
            self._restart(which, words)
        else:
            self._seen, self._ended = self._compiled.reset(words), self._ended & False
        return _features(self._seen), _info(self._seen)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self._seen, reward, terminated, truncated = self._compiled.step(actions, (self.num_envs,))
        mode, info = self.metadata["autoreset_mode"], dict[str, Any]()
        if mode == AutoresetMode.NEXT_STEP and (stale := self._ended).any():
            self._restart(stale)
            reward, terminated, truncated = (x * ~stale for x in (reward, terminated, truncated))
        self._ended = ended = np.asarray(terminated | truncated)
        if mode == AutoresetMode.SAME_STEP and ended.any():
            info = {"final_obs": _features(self._seen), "_final_obs": ended}
            info |= {"final_info": _info(self._seen), "_final_info": ended}
            self._restart(ended)
        return _features(self._seen), reward, terminated, truncated, info | _info(self._seen)

    def _restart(self, which: np.ndarray, words: np.ndarray | None = None) -> None:
        fresh = self._compiled.reset(words, which)
        self._seen = jax.tree.map(
            lambda new, old: np.where(which[:, None], new, old), fresh, self._seen
        )
        self._ended = self._ended & ~which


def _words(random: np.random.Generator, count: int = 1) -> np.ndarray:
    return random.integers(2**32, size=(count, 2), dtype=np.uint32)


def _features(observation: Observation) -> np.ndarray:
    return np.asarray(observation.features, np.float32)


def _info(observation: Observation) -> dict[str, Any]:
    return {} if observation.allowed is None else {"action_mask": observation.allowed}


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {name: values[0] for name, values in info.items()}


for _title, _name in IDS.items():
    gymnasium.register(
        f"RisJax/{_title}-v0",
        entry_point="ris_jax.gym:ScenarioEnv",
        vector_entry_point="ris_jax.gym:ScenarioVectorEnv",
        kwargs={"scenario": _name},
    )
