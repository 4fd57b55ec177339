"""Gradient ascent on the reward itself, through a differentiable environment. No critic."""

import functools
from typing import Annotated, Any, ClassVar, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Agent, Noted, Role, Weights, when
from ris_jax.agents.rollout import start_episodes
from ris_jax.environment import (
    Continuous,
    Environment,
    Inputs,
    Nodes,
    Observation,
    Params,
    Probing,
)
from ris_jax.fields import STATIC, Count, Fraction, InputError, NonNegative, Positive, between
from ris_jax.networks import listening
from ris_jax.networks.equivariant import EquivariantNetwork, PooledNetwork


class DirectState(NamedTuple):
    """One seed's whole training state."""

    weights: Weights
    optimizer: optax.OptState
    key: PRNGKeyArray
    episodes: Any = None
    """Where users move, the environments' states and the policy's memories."""


class Direct(Agent[DirectState]):
    """An equivariant network, trained on fresh draws at every update. It can probe."""

    discrete: ClassVar[bool] = False  # pyrefly: ignore[bad-override]
    inputs: ClassVar[Inputs] = "nodes"
    grows_with_width: ClassVar[tuple[str, ...]] = ("environments", "schedule_steps")
    large_steps: ClassVar[bool] = True
    noted: ClassVar[tuple[str, ...]] = ("reward", "actor_gradient_norm", "exploration")

    name: str = "direct"
    width: Count = 32
    depth: Count = 3
    learning_rate: Positive = 2e-3
    noise_start: NonNegative = 1.0
    """Noise on the outputs at first. It smooths the reward, so choices do not freeze too early."""
    saturation_penalty: NonNegative = 1e-4
    """Weight of the mean squared output."""
    schedule_steps: Count = 1_000_000
    """Steps over which the noise falls to 0 and the learning rate to `final_rate` of itself."""
    final_rate: Fraction = 0.02
    gradient_clip: Positive = 1.0
    signatures: Annotated[int, between(1, 4096)] = 512
    """With pilots, the size of the mixture that it fits to the training draws."""
    probe_clip: Annotated[Positive, STATIC] = 0.2
    """With pilots, the largest gradient of a draw's relative reward by one probe."""
    window: Count = 1
    """Where users move, the frames that one update looks through. Memory outlasts them."""

    @property
    @override
    def steps_per_iteration(self) -> int:
        return self.environments * self.window

    @override
    def init(self, key: PRNGKeyArray, env: Environment, params: Params) -> DirectState:
        if self.window > (frames := (env.probing and env.probing.frames) or 1):
            raise InputError(
                f"agent.window={self.window} is more than the {frames} frame(s) that a policy with "
                "memory has here; see scenario.frames and scenario.pilots"
            )
        weight_key, key = jax.random.split(key)
        if probing := env.probing:
            told = env.reset(key, params)[1].features
            weights = listening.initial_weights(
                weight_key, self._listening(probing), told, lambda key: probing.example(key, params)
            )
        else:
            blank = env.blank_observation(params).features
            weights = dict(self._actor(env, blank).init(weight_key, blank))
        state = DirectState(weights, self._optimizer(1.0).init(weights["params"]), key)
        if not (probing and probing.frames):
            return state
        return state._replace(episodes=self._begun(key, weights, env, params))

    @override
    def iterate(
        self, state: DirectState, iteration: Array, env: Environment, params: Params
    ) -> Noted[DirectState]:
        draw_key, noise_key, step_key, key = jax.random.split(state.key, 4)
        left = 1 - jnp.minimum(iteration * (self.steps_per_iteration / self.schedule_steps), 1)
        episodes = start_episodes(draw_key, self.environments, env, params)

        def loss(learned: Weights) -> tuple[Array, Any]:
            weights, outputs, going = state.weights | {"params": learned}, jnp.zeros(()), None
            act = functools.partial(self.act, weights, env, key)
            keys = jax.random.split(step_key, self.environments)

            def reward(key: PRNGKeyArray, state: Any, action: Any) -> Array:
                return env.step(key, state, action, params)[1].reward

            if state.episodes is not None:
                going, rewards = self._through_window(state, weights, iteration, env, params)
            elif env.probing:
                follow = jax.vmap(lambda key, state, seen: reward(key, state, act(seen)))
                rewards = follow(keys, episodes.state, episodes.observation)
            else:
                outputs = jax.vmap(act)(episodes.observation)
                noise = left * self.noise_start * jax.random.normal(noise_key, outputs.shape)
                rewards = jax.vmap(reward)(keys, episodes.state, outputs + noise)
            # Relative to the batch, so that the penalty and the clip suit rewards of any size.
            scale = jax.lax.stop_gradient(jnp.abs(rewards).mean()) + 1e-30
            penalty = self.saturation_penalty * jnp.mean(outputs**2)
            return penalty - rewards.mean() / scale, (going, rewards.mean())

        optimizer = self._optimizer(self.final_rate + (1 - self.final_rate) * left)
        learned = state.weights["params"]
        gradient, (going, earned) = jax.grad(loss, has_aux=True)(learned)
        change, moments = optimizer.update(gradient, state.optimizer)
        learned = optax.apply_updates(learned, change)
        notes = self.note(reward=earned, actor_gradient_norm=optax.tree.norm(gradient))
        notes += self.note() if env.probing else self.note(exploration=left * self.noise_start)
        return Noted(DirectState(state.weights | {"params": learned}, moments, key, going), notes)

    def _begun(self, key: PRNGKeyArray, weights: Weights, env: Environment, params: Params) -> Any:
        """Fresh episodes of moving users, each with a blank memory."""
        states, seen = start_episodes(key, self.environments, env, params)
        return states, jax.vmap(lambda seen: self.act(weights, env, key, seen).start())(seen)

    def _through_window(
        self, state: DirectState, weights: Weights, count: Array, env: Environment, params: Params
    ) -> tuple[Any, Array]:
        """The episodes after `window` more frames, and those frames' rewards."""
        assert env.probing
        assert env.probing.frames
        reset_key, step_key = jax.random.split(jax.random.fold_in(state.key, 1))
        strategy = self.act(weights, env, step_key, env.reset(reset_key, params)[1])
        episodes = when(
            count % (env.probing.frames // self.window) == 0,
            lambda _: self._begun(reset_key, state.weights, env, params),
            state.episodes,
        )

        def frame(key: PRNGKeyArray, episode: Any) -> tuple[Any, Array]:
            after, step = env.step(key, episode[0], (strategy, episode[1]), params)
            return (after, step.observation.features), step.reward

        keys = jax.random.split(step_key, (self.window, self.environments))
        return jax.lax.scan(lambda going, keys: jax.vmap(frame)(keys, going), episodes, keys)

    @override
    def weights(self, state: DirectState) -> Weights:
        return state.weights

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Any:
        if env.probing:
            return listening.strategy(self._listening(env.probing), weights, observation.features)
        return self._actor(env, observation.features).apply(weights, observation.features)

    def network(self, role: Role, inputs: int, outputs: int) -> nn.Module:
        """The Flax module from `Nodes` to each node's outputs. Override it to bring your own.

        With pilots its role is "listener", and the nodes have no ties.
        """
        if role == "listener":
            return PooledNetwork(self.depth)
        return EquivariantNetwork(self.width, self.depth, outputs)

    def _actor(self, env: Environment, seen: Nodes) -> nn.Module:
        assert isinstance(env.actions, Continuous)
        return self.network("actor", seen.nodes.shape[-1], env.actions.size)

    def _listening(self, probing: Probing) -> listening.Layout:
        trunk = self.network("listener", self.width, self.width)
        sizes = self.width, self.signatures, probing.probes, probing.views
        bound = self.probe_clip / self.steps_per_iteration
        return listening.Layout(trunk, *sizes, bound, bool(probing.frames))

    def _optimizer(self, share: Any) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.gradient_clip)
        return optax.flatten(optax.chain(clip, optax.adam(share * self.learning_rate)))
