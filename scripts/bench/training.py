"""DQN, TD3 and PPO with the same settings in this project, rejax and Stable-Baselines3."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import rejax
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

from ris_jax.agents.dqn import DQN
from ris_jax.agents.ppo import PPO
from ris_jax.agents.td3 import TD3
from ris_jax.environment import Observation
from ris_jax.experiments import trainer
from ris_jax.experiments.sharding import across_devices, replicate, spread
from scripts.bench import tasks as t
from scripts.bench.harness import Work


class Learners(NamedTuple):
    """Some seeds of one library."""

    advance: Callable[[int], None]
    """Trains every seed for so many iterations."""
    act: Callable[[int, Any], Any]
    """One seed's greedy action, in Gymnasium's units."""


def ours(task: t.Task, seeds: int) -> Learners:
    """The programs that ``ris-jax train`` runs."""
    shared = {"environments": task.environments, "hidden": t.HIDDEN, "discount": t.DISCOUNT}
    shared["learning_rate"] = t.LEARNING_RATE
    replay = {"batch_size": task.batch, "replay_size": t.REPLAY, "warmup_steps": t.WARM_UP}
    replay["target_rate"] = t.TARGET_RATE
    passes = {"rollout_steps": t.ROLLOUT, "epochs": t.EPOCHS, "minibatches": t.MINIBATCHES}
    plain = {"standardize": False, "anneal_to": 1, "gae_lambda": 0.95, "max_gradient_norm": 0.5}
    agent = {
        "dqn": lambda: DQN(**shared, **replay, epsilon_start=t.EPSILON, epsilon_end=t.EPSILON),
        "td3": lambda: TD3(**shared, **replay, noise_start=t.NOISE, noise_end=t.NOISE),
        "ppo": lambda: PPO(**shared, **passes, **plain, critic_learning_rate=t.LEARNING_RATE),
    }[task.agent]()
    agent, scenario = replicate((agent, t.scenario_of(task)), seeds)
    numbers = spread(np.arange(seeds, dtype=np.uint32))
    states, done = trainer.initialise(agent, scenario, numbers)[0], 0

    def advance(count: int) -> None:
        nonlocal states, done
        bounds = np.int32(done), np.int32(done + count)
        states = jax.block_until_ready(trainer.train_chunk(agent, scenario, states, *bounds))
        done += count

    @jax.jit
    def act(states: Any, seed: int, features: Any) -> Any:
        weights = jax.tree.map(lambda leaf: leaf[seed], agent.weights(states))
        action = agent.act(
            weights, scenario.environment(agent.discrete), None, Observation(features)
        )
        return action[0] if agent.discrete else 2 * action

    return Learners(advance, lambda *seen: act(states, *seen))


def in_rejax(task: t.Task, seeds: int) -> Learners:
    """Its iterations without its evaluations, and its seeds split over the cores as ours are."""
    relu = {"activation": "relu"}
    replay = {"batch_size": task.batch, "buffer_size": t.REPLAY, "fill_buffer": t.WARM_UP}
    replay["polyak"] = 1 - t.TARGET_RATE
    passes = {"num_steps": t.ROLLOUT, "num_epochs": t.EPOCHS, "num_minibatches": t.MINIBATCHES}
    greedy = {"eps_start": t.EPSILON, "eps_end": t.EPSILON, "ddqn": False}
    # Its noise is in the environment's units.
    noise = {"exploration_noise": t.NOISE * (2 if task.classic else 1)}
    kind, own = {
        "dqn": (rejax.DQN, replay | greedy | {"agent_kwargs": relu}),
        "td3": (rejax.TD3, replay | noise | {"actor_kwargs": relu, "critic_kwargs": dict(relu)}),
        "ppo": (rejax.PPO, passes | {"agent_kwargs": relu, "max_grad_norm": 0.5}),
    }[task.agent]
    algorithm = kind.create(
        env=task.environment if task.classic else t.ForGymnax(task),
        num_envs=task.environments,
        learning_rate=t.LEARNING_RATE,
        gamma=t.DISCOUNT,
        **own,
    )
    batched = (lambda function: function) if seeds == 1 else jax.vmap
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    states = jax.jit(batched(algorithm.init_state))(keys[0] if seeds == 1 else keys)

    def loop(state: Any, count: int) -> Any:
        return jax.lax.fori_loop(0, count, lambda _, now: algorithm.train_iteration(now), state)

    strong = functools.partial(jax.tree.map, lambda leaf: leaf.astype(leaf.dtype))
    states = strong(states if seeds == 1 else spread(states))

    @functools.partial(jax.jit, donate_argnums=0)
    def chunk(states: Any, count: int) -> Any:
        run = batched(lambda state: strong(loop(state, count)))
        return run(states) if seeds == 1 else across_devices(run, states)

    def advance(count: int) -> None:
        nonlocal states
        # One of its TD3 iterations is two steps and critic updates, and one actor update.
        states = jax.block_until_ready(chunk(states, count // 2 if task.agent == "td3" else count))

    @jax.jit
    def act(states: Any, seed: int, features: Any) -> Any:
        state = jax.tree.map(lambda leaf: leaf[seed], states)
        if task.agent == "ppo":
            policy = algorithm.actor.apply(
                state.actor_ts.params, features[None], method="_action_dist"
            )
            return policy.mode()[0]
        action = algorithm.make_act(state)(features, keys[0])
        return action if task.agent == "dqn" else action[None]

    return Learners(advance, lambda *seen: act(states, *seen))


def in_baselines(task: t.Task, seeds: int) -> Learners:
    """One thread, which is its fastest for networks of this size."""
    torch.set_num_threads(1)
    replay = {"batch_size": task.batch, "buffer_size": t.REPLAY, "learning_starts": t.WARM_UP}
    replay |= {"tau": t.TARGET_RATE, "train_freq": 1, "gradient_steps": 1}
    greedy = {"exploration_initial_eps": t.EPSILON, "exploration_final_eps": t.EPSILON}
    passes = {"n_steps": t.ROLLOUT, "n_epochs": t.EPOCHS, "batch_size": task.batch}

    def model(seed: int) -> Any:
        env = t.baselines_environment(task)
        size = env.action_space.shape
        noise = NormalActionNoise(np.zeros(size), np.full(size, t.NOISE))
        kind, own = {
            "dqn": (sb3.DQN, replay | greedy | {"target_update_interval": task.environments}),
            "td3": (sb3.TD3, replay | {"action_noise": noise}),
            "ppo": (sb3.PPO, passes | {"ent_coef": 0.01}),
        }[task.agent]
        network = {"net_arch": list(t.HIDDEN), "activation_fn": torch.nn.ReLU}
        network["optimizer_kwargs"] = {"fused": True}
        shared = {"learning_rate": t.LEARNING_RATE, "gamma": t.DISCOUNT, "seed": seed}
        return kind("MlpPolicy", env, policy_kwargs=network, **shared, **own)

    models = [model(seed) for seed in range(seeds)]

    def advance(count: int) -> None:
        for one in models:
            one.learn(count * task.steps_per_iteration, reset_num_timesteps=False)

    def act(seed: int, features: Any) -> Any:
        return models[seed].predict(features, deterministic=True)[0]

    return Learners(advance, act)


def timed(side: str, task: t.Task, seeds: int) -> Work:
    """A unit is one environment step of one seed. Timed runs all come after the warm-up."""
    learners = SIDES[side](task, seeds)
    learners.advance(1 if task.agent == "ppo" else t.WARM_UP // task.environments + 2)
    iterations = max(task.iterations // seeds, 2 - (task.agent == "ppo"))
    run = functools.partial(learners.advance, iterations)
    return Work(run, seeds * iterations * task.steps_per_iteration)


SIDES = {"ours": ours, "rejax": in_rejax, "sb3": in_baselines}
