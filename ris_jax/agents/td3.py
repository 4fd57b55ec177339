"""Twin delayed deep deterministic policy gradient (Fujimoto et al. 2018)."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Role, Weights, when
from ris_jax.agents.off_policy import OffPolicy, OffPolicyState
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Continuous, Environment, Observation
from ris_jax.fields import TRACED, Count, Fraction, NonNegative, Positive
from ris_jax.networks.mlp import MLP

PAPER_CRITIC_WIDTH = 100


class Learner(NamedTuple):
    """Parameters and optimiser states, and the noise that smooths the target action."""

    actor: Any
    critics: Any
    target_actor: Any
    target_critics: Any
    actor_optimizer: optax.OptState
    critic_optimizer: optax.OptState
    smoothing: Array


class TD3(OffPolicy):
    """A deterministic actor that climbs the first of two critics.

    Both critics are fitted to ``r + discount · min Q'(s', π'(s') + noise)``.
    """

    discrete: ClassVar[bool] = False

    name: str = "td3"
    normalization: Literal["none", "layer"] = "none"
    actor_learning_rate: Positive | None = None
    """Null shares `learning_rate` with the critics."""
    delay: Annotated[Count, TRACED] = 2
    """Critic updates for each update of the actor and the targets."""
    noise: Literal["gaussian", "ou"] = "gaussian"
    """The process behind both exploration and target smoothing."""
    ou_reversion: Fraction = 0.15
    """Share of the Ornstein-Uhlenbeck noise that fades at each step."""
    noise_start: NonNegative = 0.3
    noise_end: NonNegative = 0.1
    """Standard deviation of the exploration noise."""
    target_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5
    saturation_penalty: NonNegative = 0.0
    """Weight of the actor's squared output before its tanh, which keeps gradients alive."""

    def network(self, role: Role, inputs: int, outputs: int) -> nn.Module:
        """The Flax module of one role, for these sizes. Override it to bring your own."""
        if role == "actor":
            hidden = self.widths(2 * inputs, 2 * outputs)
            return MLP(hidden, outputs, self.activation, self.normalization, output_scale=0.1)
        return MLP(self.widths(), outputs, self.activation, self.normalization)

    @property
    @override
    def steps_to_learn(self) -> int:
        return self.steps_for(self.delay)

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        return jnp.tanh(self._logits(weights, env, observation))

    def value(self, critic: Any, observation: Observation, action: Array) -> Array:
        """One critic's estimate of Q."""
        features = observation.features
        network = self._critic(features.shape[-1], action.shape[-1])
        values: Any = network.apply(critic, jnp.concatenate([features, action], -1))
        return values[..., 0]

    @override
    def weights(self, state: OffPolicyState) -> Weights:
        return state.learner.actor

    @override
    def init_learner(
        self, key: PRNGKeyArray, env: Environment, observation: Observation
    ) -> Learner:
        features, size = len(observation.features), _size(env)
        actor_key, *critic_keys = jax.random.split(key, 3)
        actor = self.network("actor", features, size).init(actor_key, observation.features)
        # The minimum guards a bootstrapped target; with no bootstrap a twin would go unused.
        critics = [
            self._critic(features, size).init(key, jnp.zeros(features + size))
            for key in critic_keys[: 1 if env.one_step else 2]
        ]
        start = self.gradient_step(self.learning_rate).init
        smoothing = jnp.zeros((self.batch_size, size))
        return Learner(actor, critics, actor, critics, start(actor), start(critics), smoothing)

    @override
    def init_noise(self, env: Environment) -> Array:
        return jnp.zeros((self.environments, _size(env)))

    def next_noise(self, key: PRNGKeyArray, last: Array) -> Array:
        """The next value of a noise process whose stationary variance is 1."""
        fresh = jax.random.normal(key, last.shape)
        if self.noise == "gaussian":
            return fresh
        kept = 1 - self.ou_reversion
        return kept * last + jnp.sqrt(1 - kept**2) * fresh

    @override
    def explore(
        self, key: PRNGKeyArray, state: OffPolicyState, progress: Array, env: Environment
    ) -> tuple[Array, Array]:
        noise = self.next_noise(key, state.noise)
        scale = self.noise_start + progress * (self.noise_end - self.noise_start)
        action = self.act(state.learner.actor, env, key, state.episodes.observation)
        return jnp.clip(action + scale * noise, -1, 1), noise

    @override
    def learn(
        self, key: PRNGKeyArray, learner: Learner, batch: Transition, count: Array, env: Environment
    ) -> Learner:
        if not env.one_step:
            learner = learner._replace(smoothing=self.next_noise(key, learner.smoothing))

        def next_value(seen: Observation) -> Array:
            limit = self.target_noise_clip
            noise = jnp.clip(self.target_noise * learner.smoothing, -limit, limit)
            action = jnp.clip(self.act(learner.target_actor, env, key, seen) + noise, -1, 1)
            return jnp.minimum(*(self.value(one, seen, action) for one in learner.target_critics))

        target = self.bootstrap(batch, next_value)

        def loss(critics: Any) -> Array:
            values = [self.value(critic, batch.observation, batch.action) for critic in critics]
            return optax.l2_loss(jnp.stack(values) - target).mean()

        change, optimizer = self.gradient_step(self.learning_rate).update(
            jax.grad(loss)(learner.critics), learner.critic_optimizer
        )
        critics = optax.apply_updates(learner.critics, change)
        learner = learner._replace(critics=critics, critic_optimizer=optimizer)
        due = (count + 1) % self.delay == 0
        return when(due, lambda last: self._improve_actor(last, batch, env), learner)

    def _improve_actor(self, learner: Learner, batch: Transition, env: Environment) -> Learner:
        def loss(actor: Any) -> Array:
            logits = self._logits(actor, env, batch.observation)
            value = self.value(learner.critics[0], batch.observation, jnp.tanh(logits))
            return self.saturation_penalty * jnp.mean(logits**2) - value.mean()

        rate = self.learning_rate if self.actor_learning_rate is None else self.actor_learning_rate
        change, optimizer = self.gradient_step(rate).update(
            jax.grad(loss)(learner.actor), learner.actor_optimizer
        )
        actor = optax.apply_updates(learner.actor, change)
        learner = learner._replace(actor=actor, actor_optimizer=optimizer)
        if env.one_step:
            return learner
        target_actor, target_critics = optax.incremental_update(
            (actor, learner.critics),
            (learner.target_actor, learner.target_critics),
            self.target_rate,
        )
        return learner._replace(target_actor=target_actor, target_critics=target_critics)

    def _logits(self, actor: Any, env: Environment, observation: Observation) -> Any:
        features = observation.features
        return self.network("actor", features.shape[-1], _size(env)).apply(actor, features)

    def _critic(self, features: int, size: int) -> nn.Module:
        """The paper's widths tell features from actions, so they are worked out here."""
        hidden = self.widths(2 * features + size, PAPER_CRITIC_WIDTH)
        return self.carrying(hidden=hidden).network("critic", features + size, 1)


def _size(env: Environment) -> int:
    assert isinstance(env.actions, Continuous)
    return env.actions.size
