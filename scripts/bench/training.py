"""The agents with the same settings in this project and in its peers."""

import functools
import importlib
from typing import Any

import jax
import numpy as np

from ris_jax.agents.dqn import DQN
from ris_jax.agents.ppo import PPO
from ris_jax.agents.sac import SAC
from ris_jax.agents.td3 import TD3
from ris_jax.environment import Observation
from ris_jax.experiments import programs
from ris_jax.experiments.sharding import replicate, spread
from scripts.bench import tasks as t
from scripts.bench.harness import Work
from scripts.bench.tasks import Learners


def ours(task: t.Task, seeds: int) -> Learners:
    """The programs that ``ris-jax train`` runs."""
    shared = {"environments": task.environments, "hidden": t.HIDDEN, "discount": t.DISCOUNT}
    shared["learning_rate"] = t.LEARNING_RATE
    replay = {"batch_size": task.batch, "replay_size": t.REPLAY, "warmup_steps": t.WARM_UP}
    replay["target_rate"] = t.TARGET_RATE
    passes = {"rollout_steps": t.ROLLOUT, "epochs": t.EPOCHS, "minibatches": t.MINIBATCHES}
    plain = {"standardize": False, "anneal_to": 1, "gae_lambda": 0.95, "max_gradient_norm": 0.5}
    noise = {"noise_start": t.NOISE, "noise_end": t.NOISE}
    agent = {
        "dqn": lambda: DQN(**shared, **replay, epsilon_start=t.EPSILON, epsilon_end=t.EPSILON),
        "td3": lambda: TD3(**shared, **replay, **noise),
        "ddpg": lambda: TD3(**shared, **replay, **noise, critics=1, delay=1, target_noise=0),
        "sac": lambda: SAC(**shared, **replay),
        "ppo": lambda: PPO(**shared, **passes, **plain, critic_learning_rate=t.LEARNING_RATE),
    }[task.agent]()
    agent, scenario = replicate((agent, t.scenario_of(task)), seeds)
    numbers = spread(np.arange(seeds, dtype=np.uint32))
    states, done = programs.initialise(agent, scenario, numbers)[0], 0

    def advance(count: int) -> None:
        nonlocal states, done
        bounds = np.int32(done), np.int32(done + count)
        states = jax.block_until_ready(programs.train_chunk(agent, scenario, states, *bounds))
        done += count

    @jax.jit
    def act(states: Any, seed: int, features: Any) -> Any:
        weights = jax.tree.map(lambda leaf: leaf[seed], agent.weights(states))
        action = agent.act(
            weights, scenario.environment(agent.discrete), None, Observation(features)
        )
        return action[0] if agent.discrete else 2 * action

    return Learners(advance, lambda *seen: act(states, *seen))


def timed(side: str, task: t.Task, seeds: int) -> Work:
    """A unit is one environment step of one seed. Timed runs all come after the warm-up."""
    learners = build(side, task, seeds)
    learners.advance(1 if task.agent == "ppo" else t.WARM_UP // task.environments + 2)
    iterations = max(task.iterations // seeds, 2 - (task.agent == "ppo"))
    run = functools.partial(learners.advance, iterations)
    return Work(run, seeds * iterations * task.steps_per_iteration)


def build(side: str, task: t.Task, seeds: int) -> Learners:
    """A peer is imported on use, since no environment has them all."""
    if side == "ours":
        return ours(task, seeds)
    return importlib.import_module(f"scripts.bench.in_{side}").learners(task, seeds)
