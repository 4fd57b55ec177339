"""Training in ajax-rl."""

import functools
import warnings
from typing import Any

import ajax
import jax
import jax.numpy as jnp
from ajax.agents.base import shared_counters, with_shared_counters

from ris_jax.compiling import strongly_typed
from ris_jax.experiments.sharding import across_devices, spread
from scripts.bench import tasks as t
from scripts.bench.for_gymnax import ForGymnax
from scripts.bench.tasks import Learners, Task

LAYERS = tuple(part for width in t.HIDDEN for part in (str(width), "relu"))


def learners(task: Task, seeds: int) -> Learners:
    """One compiled loop over its iterations, as its own `train` compiles anew at every call."""
    pair = {"actor_architecture": LAYERS, "critic_architecture": LAYERS}
    pair |= {"actor_learning_rate": t.LEARNING_RATE, "critic_learning_rate": t.LEARNING_RATE}
    replay = {"batch_size": task.batch, "buffer_size": t.REPLAY, "learning_starts": t.WARM_UP}
    replay["tau"] = t.TARGET_RATE
    single = {"architecture": LAYERS, "learning_rate": t.LEARNING_RATE}
    greedy = {"epsilon_start": t.EPSILON, "epsilon_end": t.EPSILON, "target_update_interval": 1}
    at_once = {"policy_update_start": 0, "alpha_update_start": 0}
    passes = {"n_steps": t.ROLLOUT, "n_epochs": t.EPOCHS, "num_minibatches": t.MINIBATCHES}
    kind, own = {
        "dqn": (ajax.DQN, replay | single | greedy),
        "td3": (ajax.TD3, replay | pair | {"exploration_noise": t.NOISE}),
        "sac": (ajax.SAC, replay | pair | at_once),
        "ppo": (ajax.PPO, passes | pair | {"batch_size": task.batch, "ent_coef": 0.01}),
    }[task.agent]
    env = {"env_id": task.environment}
    if not task.classic:
        env = {"env_id": (wrapped := ForGymnax(task)), "env_params": wrapped.default_params}
    agent = kind(**env, n_envs=task.environments, gamma=t.DISCOUNT, **own)
    parts = "env_args", "actor_optimizer_args", "critic_optimizer_args", "network_args"
    # Its PPO runs one rollout more than fits the steps, and warns of any that are left over.
    with warnings.catch_warnings(action="ignore"):
        iterate = agent.get_make_train()(
            **{name: getattr(agent, name) for name in (*parts, "agent_config")},
            total_timesteps=task.steps_per_iteration - (task.agent == "ppo"),
            num_episode_test=1,
            run_ids=[],
            logging_config=None,
        )
    keys = jax.vmap(jax.random.PRNGKey)(jnp.arange(seeds))
    states = spread(strongly_typed(jax.vmap(iterate)(keys, jnp.arange(seeds))[0]))

    @functools.partial(jax.jit, donate_argnums=0)
    def chunk(states: Any, counters: Any, count: int) -> Any:
        def step(_: int, state: Any) -> Any:
            return iterate(keys[0], 0, initial_state=state, resume_from_state=True)[0]

        def loop(state: Any) -> Any:
            going = with_shared_counters(state, counters)
            return strongly_typed(jax.lax.fori_loop(0, count, step, going))

        if seeds == 1:
            return jax.tree.map(lambda x: x[None], loop(jax.tree.map(lambda x: x[0], states)))
        return across_devices(jax.vmap(loop), states)

    def advance(count: int) -> None:
        nonlocal states
        states = jax.block_until_ready(chunk(states, shared_counters(states), count))

    return Learners(advance, None)
