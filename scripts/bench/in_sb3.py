"""Training in Stable-Baselines3."""

from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from ris_jax.gym import ScenarioVectorEnv
from scripts.bench import tasks as t
from scripts.bench.tasks import Learners, Task, scenario_of


class ForBaselines(VecEnv):
    """This project's vector environment, which is Stable-Baselines3's fastest way to run it."""

    def __init__(self, task: Task) -> None:
        scenario, discrete = scenario_of(task), task.discrete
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


def learners(task: Task, seeds: int) -> Learners:
    """One thread, which is its fastest for networks of this size."""
    network = {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}
    return learners_of(sb3, network, task, seeds)


def learners_of(library: Any, network: dict[str, Any], task: Task, seeds: int) -> Learners:
    """For a library with the classes of Stable-Baselines3."""
    torch.set_num_threads(1)
    replay = {"batch_size": task.batch, "buffer_size": t.REPLAY, "learning_starts": t.WARM_UP}
    replay |= {"tau": t.TARGET_RATE, "train_freq": 1, "gradient_steps": 1}
    greedy = {"exploration_initial_eps": t.EPSILON, "exploration_final_eps": t.EPSILON}
    passes = {"n_steps": t.ROLLOUT, "n_epochs": t.EPOCHS, "batch_size": task.batch}

    def model(seed: int) -> Any:
        env = baselines_environment(task)
        size = env.action_space.shape
        noise = NormalActionNoise(np.zeros(size), np.full(size, t.NOISE))
        kind, own = {
            "dqn": (library.DQN, replay | greedy | {"target_update_interval": task.environments}),
            "td3": (library.TD3, replay | {"action_noise": noise}),
            "ddpg": (library.DDPG, replay | {"action_noise": noise}),
            "sac": (library.SAC, replay),
            "ppo": (library.PPO, passes | {"ent_coef": 0.01}),
        }[task.agent]
        shared = {"learning_rate": t.LEARNING_RATE, "gamma": t.DISCOUNT, "seed": seed}
        return kind(
            "MlpPolicy", env, policy_kwargs=network | {"net_arch": list(t.HIDDEN)}, **shared, **own
        )

    models = [model(seed) for seed in range(seeds)]

    def advance(count: int) -> None:
        for one in models:
            one.learn(count * task.steps_per_iteration, reset_num_timesteps=False)

    def act(seed: int, features: Any) -> Any:
        return models[seed].predict(features, deterministic=True)[0]

    return Learners(advance, act)
