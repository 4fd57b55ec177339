"""What TD3 and SAC share: an actor for continuous actions, and critics that value them."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Noted, Role, Weights
from ris_jax.agents.off_policy import OffPolicy, OffPolicyState
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Continuous, Environment, Observation
from ris_jax.fields import NonNegative, Positive, between
from ris_jax.networks.mlp import MLP

PAPER_CRITIC_WIDTH = 100


class ActorCritic(OffPolicy):
    """Its learner has ``actor`` and ``critics``, and an optimiser's state for each."""

    discrete: ClassVar[bool] = False  # pyrefly: ignore[bad-override]
    noted: ClassVar[tuple[str, ...]] = (
        "reward",
        "q_value",
        "critic_loss",
        "critic_gradient_norm",
        "actor_loss",
        "actor_gradient_norm",
    )

    normalization: Literal["none", "layer"] = "none"
    critics: Annotated[int, between(1, 16)] = 2
    """The least of their values is the target's."""
    actor_learning_rate: Positive | None = None
    """Null shares `learning_rate` with the critics."""
    saturation_penalty: NonNegative = 0.0
    """Weight of the actor's squared output before its tanh, which keeps gradients alive."""
    early_penalty: NonNegative = 0.0
    """More of that weight at the start, gone after `exploration_steps`. Without it the actor runs
    to the action that is best on average before the critic can tell one state from another."""

    def network(self, role: Role, inputs: int, outputs: int) -> nn.Module:
        """The Flax module of one role, for these sizes. Override it to bring your own."""
        if role == "actor":
            hidden = self.widths(2 * inputs, 2 * outputs)
            return MLP(hidden, outputs, self.activation, self.normalization, output_scale=0.1)
        return MLP(self.widths(), outputs, self.activation, self.normalization)

    def value(self, critic: Any, observation: Observation, action: Array) -> Array:
        """One critic's estimate of Q."""
        features = observation.features
        network = self._critic(features.shape[-1], action.shape[-1])
        values: Any = network.apply(critic, jnp.concatenate([features, action], -1))
        return values[..., 0]

    def least_value(self, critics: Any, observation: Observation, action: Array) -> Array:
        """The lowest of these critics' estimates."""
        return jnp.stack([self.value(one, observation, action) for one in critics]).min(0)

    @override
    def weights(self, state: OffPolicyState) -> Weights:
        return state.learner.actor

    def first_networks(
        self, key: PRNGKeyArray, env: Environment, observation: Observation, outputs: int
    ) -> tuple[Any, list[Any]]:
        """An actor with so many outputs, and the critics."""
        features, size = len(observation.features), action_size(env)
        actor_key, *critic_keys = jax.random.split(key, 1 + self.critics)
        actor = self.network("actor", features, outputs).init(actor_key, observation.features)
        # The minimum guards a bootstrapped target; with no bootstrap a twin would go unused.
        return actor, [
            self._critic(features, size).init(key, jnp.zeros(features + size))
            for key in critic_keys[: 1 if env.one_step else None]
        ]

    def actor_outputs(self, actor: Any, observation: Observation, outputs: int) -> Any:
        """Before any tanh."""
        features = observation.features
        return self.network("actor", features.shape[-1], outputs).apply(actor, features)

    def fit_critics(self, learner: Any, batch: Transition, target: Array, count: Array) -> Noted:
        """One step toward `target`."""

        def loss(critics: Any) -> tuple[Array, Array]:
            values = jnp.stack(
                [self.value(one, batch.observation, batch.action) for one in critics]
            )
            return optax.l2_loss(values - target).mean(), values

        gradient, values = jax.grad(loss, has_aux=True)(learner.critics)
        change, optimizer = self.gradient_step(self.learning_rate).update(
            gradient, learner.critic_optimizer
        )
        notes = self.sampled_note(
            count,
            lambda: {
                "q_value": values.mean(),
                "critic_loss": optax.l2_loss(values - target).mean(),
                "critic_gradient_norm": optax.tree.norm(gradient),
            },
        )
        critics = optax.apply_updates(learner.critics, change)
        return Noted(learner._replace(critics=critics, critic_optimizer=optimizer), notes)

    def saturation(self, outputs: Array, count: Array) -> Array:
        """The penalty on these outputs of the actor, after `count` updates."""
        early = self.early_penalty * (1 - self.progress(count, self.exploration_steps))
        return (self.saturation_penalty + early) * jnp.mean(outputs**2)

    def fit_actor(
        self, learner: Any, loss: Callable[[Any], tuple[Array, Any]], count: Array, every: int = 1
    ) -> tuple[Noted, Any]:
        """One step down `loss`, at one in `every` updates, and what that gives besides."""
        (value, besides), gradient = jax.value_and_grad(loss, has_aux=True)(learner.actor)
        rate = self.learning_rate if self.actor_learning_rate is None else self.actor_learning_rate
        step = self.gradient_step(rate, every)
        change, optimizer = step.update(gradient, learner.actor_optimizer)
        notes = self.sampled_note(
            count // every,
            lambda: {"actor_loss": value, "actor_gradient_norm": optax.tree.norm(gradient)},
        )
        actor = optax.apply_updates(learner.actor, change)
        return Noted(learner._replace(actor=actor, actor_optimizer=optimizer), notes), besides

    def _critic(self, features: int, size: int) -> nn.Module:
        """The paper's widths tell features from actions, so they are worked out here."""
        hidden = self.widths(2 * features + size, PAPER_CRITIC_WIDTH)
        return self.carrying(hidden=hidden).network("critic", features + size, 1)


def action_size(env: Environment) -> int:
    """Of a continuous action."""
    assert isinstance(env.actions, Continuous)
    return env.actions.size
