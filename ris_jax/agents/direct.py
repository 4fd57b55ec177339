"""Gradient ascent on the reward itself, through a differentiable environment. No critic."""

import functools
from typing import Annotated, Any, ClassVar, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Agent, Role, Weights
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
from ris_jax.fields import STATIC, Count, Fraction, NonNegative, Positive, between
from ris_jax.networks import listening
from ris_jax.networks.equivariant import EquivariantNetwork, PooledNetwork


class DirectState(NamedTuple):
    """One seed's whole training state."""

    weights: Weights
    optimizer: optax.OptState
    key: PRNGKeyArray


class Direct(Agent[DirectState]):
    """An equivariant network, trained on fresh draws at every update. It can probe."""

    discrete: ClassVar[bool] = False
    inputs: ClassVar[Inputs] = "nodes"
    grows_with_width: ClassVar[tuple[str, ...]] = ("environments", "schedule_steps")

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

    @override
    def init(self, key: PRNGKeyArray, env: Environment, params: Params) -> DirectState:
        weight_key, key = jax.random.split(key)
        if probing := env.probing:
            told = env.reset(key, params)[1].features
            weights = listening.initial_weights(
                weight_key, self._listening(probing), told, lambda key: probing.example(key, params)
            )
        else:
            blank = env.blank_observation(params).features
            weights = dict(self._actor(env, blank).init(weight_key, blank))
        return DirectState(weights, self._optimizer(1.0).init(weights["params"]), key)

    @override
    def iterate(
        self, state: DirectState, iteration: Array, env: Environment, params: Params
    ) -> DirectState:
        draw_key, noise_key, step_key, key = jax.random.split(state.key, 4)
        episodes = start_episodes(draw_key, self.environments, env, params)
        left = 1 - jnp.minimum(iteration * (self.environments / self.schedule_steps), 1)

        def loss(learned: Weights) -> Array:
            act = functools.partial(self.act, state.weights | {"params": learned}, env, key)
            keys = jax.random.split(step_key, self.environments)

            def reward(key: PRNGKeyArray, state: Any, action: Any) -> Array:
                return env.step(key, state, action, params)[1].reward

            if env.probing:
                follow = jax.vmap(lambda key, state, seen: reward(key, state, act(seen)))
                rewards, outputs = follow(keys, episodes.state, episodes.observation), jnp.zeros(())
            else:
                outputs = jax.vmap(act)(episodes.observation)
                noise = left * self.noise_start * jax.random.normal(noise_key, outputs.shape)
                rewards = jax.vmap(reward)(keys, episodes.state, outputs + noise)
            # Relative to the batch, so that the penalty and the clip suit rewards of any size.
            scale = jax.lax.stop_gradient(jnp.abs(rewards).mean()) + 1e-30
            return self.saturation_penalty * jnp.mean(outputs**2) - rewards.mean() / scale

        optimizer = self._optimizer(self.final_rate + (1 - self.final_rate) * left)
        learned = state.weights["params"]
        change, moments = optimizer.update(jax.grad(loss)(learned), state.optimizer)
        learned = optax.apply_updates(learned, change)
        return DirectState(state.weights | {"params": learned}, moments, key)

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
        return listening.Layout(trunk, *sizes, self.probe_clip / self.environments)

    def _optimizer(self, share: Any) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.gradient_clip)
        return optax.flatten(optax.chain(clip, optax.adam(share * self.learning_rate)))
