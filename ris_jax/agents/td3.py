"""Twin delayed deep deterministic policy gradient (Fujimoto et al. 2018)."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, override

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.actor_critic import ActorCritic, action_size
from ris_jax.agents.base import Noted, Weights, when
from ris_jax.agents.off_policy import OffPolicyState
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Environment, Observation
from ris_jax.fields import TRACED, Count, Fraction, NonNegative


class Learner(NamedTuple):
    """Parameters and optimiser states, and the noise that smooths the target action."""

    actor: Any
    critics: Any
    target_actor: Any
    target_critics: Any
    actor_optimizer: optax.OptState
    critic_optimizer: optax.OptState
    smoothing: Array


class TD3(ActorCritic):
    """A deterministic actor that climbs the first of two critics.

    Both critics are fitted to ``r + discount · min Q'(s', π'(s') + noise)``. With one critic, no
    delay and no such noise it is DDPG (Lillicrap et al. 2016).
    """

    noted: ClassVar[tuple[str, ...]] = (*ActorCritic.noted, "exploration")

    name: str = "td3"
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

    @property
    @override
    def steps_to_learn(self) -> int:
        return self.steps_for(self.delay)

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        return jnp.tanh(self.actor_outputs(weights, observation, action_size(env)))

    @override
    def init_learner(
        self, key: PRNGKeyArray, env: Environment, observation: Observation
    ) -> Learner:
        actor, critics = self.first_networks(key, env, observation, size := action_size(env))
        start = self.gradient_step(self.learning_rate).init
        smoothing = jnp.zeros((self.batch_size, size))
        return Learner(actor, critics, actor, critics, start(actor), start(critics), smoothing)

    @override
    def init_noise(self, env: Environment) -> Array:
        return jnp.zeros((self.environments, action_size(env)))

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
        action = self.act(state.learner.actor, env, key, state.episodes.observation)
        return jnp.clip(action + self.exploration(progress) * noise, -1, 1), noise

    @override
    def exploration(self, progress: Array) -> Array:
        return self.noise_start + progress * (self.noise_end - self.noise_start)

    @override
    def learn(
        self, key: PRNGKeyArray, learner: Learner, batch: Transition, count: Array, env: Environment
    ) -> Noted[Learner]:
        if not env.one_step:
            learner = learner._replace(smoothing=self.next_noise(key, learner.smoothing))

        def next_value(seen: Observation) -> Array:
            limit = self.target_noise_clip
            noise = jnp.clip(self.target_noise * learner.smoothing, -limit, limit)
            action = jnp.clip(self.act(learner.target_actor, env, key, seen) + noise, -1, 1)
            return self.least_value(learner.target_critics, seen, action)

        def improve(last: Noted[Learner]) -> Noted[Learner]:
            improved = self._improve_actor(last.value, batch, count, env)
            return self.with_notes(improved, last.notes)

        fitted = self.fit_critics(learner, batch, self.bootstrap(batch, next_value), count)
        return when((count + 1) % self.delay == 0, improve, fitted)

    def _improve_actor(
        self, learner: Learner, batch: Transition, count: Array, env: Environment
    ) -> Noted[Learner]:
        def loss(actor: Any) -> tuple[Array, None]:
            logits = self.actor_outputs(actor, batch.observation, action_size(env))
            value = self.value(learner.critics[0], batch.observation, jnp.tanh(logits))
            return self.saturation(logits, count) - value.mean(), None

        (learner, notes), _ = self.fit_actor(learner, loss, count, self.delay)
        if env.one_step:
            return Noted(learner, notes)
        actor, critics = optax.incremental_update(
            (learner.actor, learner.critics),
            (learner.target_actor, learner.target_critics),
            self.target_rate,
        )
        return Noted(learner._replace(target_actor=actor, target_critics=critics), notes)
