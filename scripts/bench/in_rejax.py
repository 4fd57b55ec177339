"""Training in rejax."""

import functools
from typing import Any

import jax
import rejax

from ris_jax.compiling import strongly_typed
from ris_jax.experiments.sharding import across_devices, spread
from scripts.bench import tasks as t
from scripts.bench.for_gymnax import ForGymnax
from scripts.bench.tasks import Learners, Task


def learners(task: Task, seeds: int) -> Learners:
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
        "sac": (rejax.SAC, replay | {"agent_kwargs": relu, "hidden_layer_sizes": t.HIDDEN}),
        "ppo": (rejax.PPO, passes | {"agent_kwargs": relu, "max_grad_norm": 0.5}),
    }[task.agent]
    algorithm = kind.create(
        env=task.environment if task.classic else ForGymnax(task),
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

    states = strongly_typed(states if seeds == 1 else spread(states))

    @functools.partial(jax.jit, donate_argnums=0)
    def chunk(states: Any, count: int) -> Any:
        run = batched(lambda state: strongly_typed(loop(state, count)))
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
