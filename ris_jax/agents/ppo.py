"""Proximal policy optimisation with a clipped objective (Schulman et al. 2017)."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents import ppo_estimates as estimates
from ris_jax.agents.base import Agent, Noted, Role, Weights
from ris_jax.agents.ppo_distributions import Categorical, Distribution, Gaussian
from ris_jax.agents.rollout import Episodes, Transition, advance, start_episodes
from ris_jax.environment import Discrete, Environment, Observation, Params
from ris_jax.fields import Count, Fraction, InputError, NonNegative, Positive
from ris_jax.networks.heads import split_heads
from ris_jax.networks.mlp import MLP, Activation


class PPOState(NamedTuple):
    """One seed's whole training state."""

    trained: dict[str, Any]
    moments: dict[str, Array]
    optimizer: optax.OptState
    episodes: Episodes
    key: PRNGKeyArray


class Sample(NamedTuple):
    """One step, ready for an update."""

    observation: Observation
    action: Array
    log_probability: Array
    advantage: Array
    target: Array


class PPO(Agent[PPOState]):
    """PPO-Clip with generalised advantages, for discrete or continuous actions.

    An actor that is not a Flax module from `network` overrides `init_actor` and `actor_outputs`.
    """

    grows_with_width: ClassVar[tuple[str, ...]] = ("environments", "anneal_steps")
    noted: ClassVar[tuple[str, ...]] = (
        "reward",
        "value",
        "entropy",
        "critic_loss",
        "critic_gradient_norm",
        "actor_loss",
        "actor_gradient_norm",
        "clipped_share",
    )

    name: str = "ppo"
    actions: Literal["discrete", "continuous"] = "discrete"
    rollout_steps: Count = 20
    """Steps that each environment takes between updates."""
    epochs: Count = 2
    minibatches: Count = 4
    """Updates in each epoch. It must divide ``environments · rollout_steps``."""
    hidden: tuple[Count, ...] = (64, 64)
    critic_hidden: tuple[Count, ...] = (64, 64)
    activation: Activation = "relu"
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Positive = 3e-3
    critic_learning_rate: Positive = 3e-3
    max_gradient_norm: Positive = 1.0
    """Limit on the actor's gradient, and separately on the critic's."""
    clip: Positive = 0.2
    discount: Fraction = 0.99
    gae_lambda: Fraction = 0.9
    reward_scale: Positive = 1.0
    """Multiplies rewards, to bring the values that the critic must learn near 1."""
    entropy: NonNegative = 0.01
    """Weight of the entropy bonus at the start."""
    anneal_steps: Count = 1_000_000
    """Steps over which the learning rates and the entropy bonus fall linearly."""
    anneal_to: Fraction = 0.1
    """The share of them that is left after `anneal_steps`."""
    initial_std: Positive = 0.5
    """Exploration noise of continuous actions at the start; it is learned from there."""
    standardize: bool = True
    """Whether networks see each feature in standard deviations from its running mean."""

    @property
    @override
    def discrete(self) -> bool:
        return self.actions == "discrete"

    @property
    @override
    def steps_per_iteration(self) -> int:
        return self.environments * self.rollout_steps

    @override
    def check(self) -> None:
        if self.steps_per_iteration % self.minibatches:
            raise InputError(
                f"agent.minibatches ({self.minibatches}) must divide agent.environments times "
                f"agent.rollout_steps ({self.steps_per_iteration})"
            )

    def network(self, role: Role, inputs: int, outputs: int) -> nn.Module:
        """The Flax module of one role, for these sizes. Override it to bring your own."""
        if role == "actor":
            return MLP(self.hidden, outputs, self.activation, output_scale=0.01)
        return MLP(self.critic_hidden, outputs, self.activation)

    def init_actor(self, key: PRNGKeyArray, env: Environment, inputs: Array) -> Any:
        """The actor's parameters."""
        return self.network("actor", inputs.shape[-1], output_count(env)).init(key, inputs)[
            "params"
        ]

    def actor_outputs(self, actor: Any, env: Environment, inputs: Array) -> Any:
        """A logit for each discrete choice, or each continuous action before its tanh."""
        return self.network("actor", inputs.shape[-1], output_count(env)).apply(
            {"params": actor}, inputs
        )

    def distribution(self, weights: Weights, env: Environment, seen: Observation) -> Distribution:
        """The stochastic policy."""
        inputs = estimates.standardized(weights["moments"], seen.features)
        outputs = self.actor_outputs(weights["actor"], env, inputs)
        return as_distribution(outputs, weights, env, seen)

    def value(self, weights: Weights, seen: Observation) -> Array:
        """The critic's discounted sum of scaled rewards."""
        inputs = estimates.standardized(weights["moments"], seen.features)
        values: Any = self.network("critic", inputs.shape[-1], 1).apply(
            {"params": weights["critic"]}, inputs
        )
        return values[..., 0]

    @override
    def weights(self, state: PPOState) -> Weights:
        return {**state.trained, "moments": state.moments}

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        return self.distribution(weights, env, observation).mode()

    @override
    def init(self, key: PRNGKeyArray, env: Environment, params: Params) -> PPOState:
        actor_key, critic_key, episode_key, key = jax.random.split(key, 4)
        blank = env.blank_observation(params).features
        trained = {
            "actor": self.init_actor(actor_key, env, blank),
            "critic": self.network("critic", len(blank), 1).init(critic_key, blank)["params"],
        }
        if not isinstance(env.actions, Discrete):
            trained["log_std"] = jnp.full(env.actions.size, jnp.log(self.initial_std), blank.dtype)
        moments = {"mean": blank, "variance": jnp.ones_like(blank)}
        episodes = start_episodes(episode_key, self.environments, env, params)
        return PPOState(trained, moments, self._optimizer(1.0).init(trained), episodes, key)

    @override
    def iterate(
        self, state: PPOState, iteration: Array, env: Environment, params: Params
    ) -> Noted[PPOState]:
        gather_key, learn_key, key = jax.random.split(state.key, 3)

        def gather(episodes: Episodes, key: PRNGKeyArray) -> tuple[Episodes, Any]:
            action_key, step_key = jax.random.split(key)
            policy = self.distribution(self.weights(state), env, episodes.observation)
            action = policy.sample(action_key)
            episodes, step = advance(step_key, episodes, policy.bounded(action), env, params)
            return episodes, (step._replace(action=action), policy.log_probability(action))

        keys = jax.random.split(gather_key, self.rollout_steps)
        episodes, (steps, log_probability) = jax.lax.scan(gather, state.episodes, keys)
        state = state._replace(episodes=episodes, key=key)
        if self.standardize:
            features = jax.lax.collapse(steps.observation.features, 0, 2)
            moments = estimates.merge_moments(state.moments, features, iteration)
            state = state._replace(moments=moments)
        samples = self._samples(self.weights(state), steps, log_probability)
        progress = jnp.minimum(iteration * (self.steps_per_iteration / self.anneal_steps), 1)
        learned = self._learn(learn_key, state, samples, 1 + progress * (self.anneal_to - 1), env)
        return self.with_notes(learned, self.note(reward=steps.reward.mean()))

    def _samples(self, weights: Weights, steps: Transition, log_probability: Array) -> Sample:
        value = self.value(weights, steps.observation)
        error = self.reward_scale * steps.reward - value
        if steps.next_observation is not None:
            later = self.value(weights, steps.next_observation)
            error += jnp.where(steps.terminated, 0, self.discount * later)
        ended = steps.terminated | steps.truncated
        advantage = estimates.advantages(error, ended, self.discount * self.gae_lambda)
        normalized = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        samples = Sample(
            steps.observation, steps.action, log_probability, normalized, value + advantage
        )
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), samples)

    def _learn(
        self, key: PRNGKeyArray, state: PPOState, samples: Sample, left: Array, env: Environment
    ) -> Noted[PPOState]:
        def loss(trained: Any, batch: Sample) -> tuple[Array, dict[str, Array]]:
            weights = self.weights(state._replace(trained=trained))
            policy = self.distribution(weights, env, batch.observation)
            # The limit keeps exp finite when many heads change at once.
            ratio = jnp.exp(
                jnp.minimum(policy.log_probability(batch.action) - batch.log_probability, 20)
            )
            gain = estimates.clipped_objective(ratio, batch.advantage, self.clip)
            value, entropy = self.value(weights, batch.observation), policy.entropy()
            error = optax.l2_loss(value, batch.target)
            parts = {"value": value, "entropy": entropy, "critic_loss": error, "actor_loss": -gain}
            parts["clipped_share"] = jnp.abs(ratio - 1) > self.clip
            return (error - gain - left * self.entropy * entropy).mean(), parts

        def update(carry: tuple[Any, Any], rows: Array) -> tuple[Any, Array]:
            trained, optimizer = carry
            batch = jax.tree.map(lambda leaf: leaf[rows], samples)
            gradient, parts = jax.grad(loss, has_aux=True)(trained, batch)
            change, optimizer = self._optimizer(left).update(gradient, optimizer)
            notes = self.note(
                critic_gradient_norm=optax.tree.norm(gradient["critic"]),
                actor_gradient_norm=optax.tree.norm(gradient | {"critic": None}),
                **{name: part.mean() for name, part in parts.items()},
            )
            return (optax.apply_updates(trained, change), optimizer), notes

        order = estimates.shuffles(key, self.epochs, self.steps_per_iteration)
        batches = order.reshape(self.epochs * self.minibatches, -1)
        (trained, optimizer), notes = jax.lax.scan(
            update, (state.trained, state.optimizer), batches
        )
        return Noted(state._replace(trained=trained, optimizer=optimizer), notes.sum(0))

    def _optimizer(self, left: Any) -> optax.GradientTransformation:
        rule: Callable[..., Any] = getattr(optax, self.optimizer)
        rates = {"actor": self.learning_rate, "critic": self.critic_learning_rate}
        limit = optax.clip_by_global_norm(self.max_gradient_norm)
        # As one vector, each part takes a few kernels and not a few for every layer.
        return optax.partition(
            {p: optax.flatten(optax.chain(limit, rule(left * rate))) for p, rate in rates.items()},
            lambda trained: {name: "critic" if name == "critic" else "actor" for name in trained},
        )


def output_count(env: Environment) -> int:
    """How many numbers an actor puts out."""
    return sum(env.actions.sizes) if isinstance(env.actions, Discrete) else env.actions.size


def as_distribution(
    outputs: Array, weights: Weights, env: Environment, seen: Observation
) -> Distribution:
    """The distribution that an actor's outputs stand for."""
    if isinstance(env.actions, Discrete):
        return Categorical(split_heads(outputs, env.actions.sizes, seen.allowed))
    return Gaussian(jnp.tanh(outputs), weights["log_std"])
