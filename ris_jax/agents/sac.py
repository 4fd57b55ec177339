"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018)."""

from typing import Any, ClassVar, NamedTuple, override

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.actor_critic import ActorCritic, action_size
from ris_jax.agents.base import Noted, Weights
from ris_jax.agents.off_policy import OffPolicyState
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Environment, Observation
from ris_jax.fields import Positive

LOG_STD_MIDDLE, LOG_STD_REACH = -1.5, 3.5


class Learner(NamedTuple):
    """Parameters and optimiser states."""

    actor: Any
    critics: Any
    target_critics: Any
    log_temperature: Array
    actor_optimizer: optax.OptState
    critic_optimizer: optax.OptState
    temperature_optimizer: optax.OptState


class SAC(ActorCritic):
    """A squashed Gaussian actor that climbs ``min Q - α · log π``.

    The critics are fitted to ``r + discount · (min Q'(s', a') - α · log π(a'|s'))``, and α moves
    until the entropy meets its target. The policy that is scored takes the Gaussian's mean.
    """

    noted: ClassVar[tuple[str, ...]] = (*ActorCritic.noted, "entropy", "temperature")

    name: str = "sac"
    temperature: Positive = 1.0
    """α at the start."""
    target_entropy: float = -1.0
    """For each value of an action, in nats."""

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        return jnp.tanh(self._gaussian(weights, env, observation)[0])

    def sample(
        self, actor: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> tuple[Array, Array]:
        """An action before its tanh, and the log density of the action."""
        mean, log_std = self._gaussian(actor, env, observation)
        noise = jax.random.normal(key, mean.shape)
        raw = mean + jnp.exp(log_std) * noise
        # log(1 - tanh²), in a form that stays finite.
        log_slope = 2 * (jnp.log(2) - raw - jax.nn.softplus(-2 * raw))
        return raw, jnp.sum(jax.scipy.stats.norm.logpdf(noise) - log_std - log_slope, -1)

    @override
    def init_learner(
        self, key: PRNGKeyArray, env: Environment, observation: Observation
    ) -> Learner:
        actor, critics = self.first_networks(key, env, observation, 2 * action_size(env))
        log_temperature, start = jnp.log(self.temperature), self.gradient_step(1.0).init
        optimizers = map(start, (actor, critics, log_temperature))
        return Learner(actor, critics, critics, log_temperature, *optimizers)

    @override
    def explore(
        self, key: PRNGKeyArray, state: OffPolicyState, progress: Array, env: Environment
    ) -> tuple[Array, None]:
        raw, _ = self.sample(state.learner.actor, env, key, state.episodes.observation)
        return jnp.tanh(raw), None

    @override
    def learn(
        self, key: PRNGKeyArray, learner: Learner, batch: Transition, count: Array, env: Environment
    ) -> Noted[Learner]:
        (next_key, key), temperature = jax.random.split(key), jnp.exp(learner.log_temperature)

        def next_value(seen: Observation) -> Array:
            raw, log_density = self.sample(learner.actor, env, next_key, seen)
            value = self.least_value(learner.target_critics, seen, jnp.tanh(raw))
            return value - temperature * log_density

        fitted = self.fit_critics(learner, batch, self.bootstrap(batch, next_value), count)

        def loss(actor: Any) -> tuple[Array, Array]:
            raw, log_density = self.sample(actor, env, key, batch.observation)
            value = self.least_value(fitted.value.critics, batch.observation, jnp.tanh(raw))
            penalty = self.saturation(raw, count)
            return penalty + jnp.mean(temperature * log_density - value), -log_density.mean()

        (after, notes), entropy = self.fit_actor(fitted.value, loss, count)
        change, optimizer = self.gradient_step(self.learning_rate).update(
            entropy - self.target_entropy * action_size(env), after.temperature_optimizer
        )
        after = after._replace(
            log_temperature=after.log_temperature + change, temperature_optimizer=optimizer
        )
        if not env.one_step:
            behind = optax.incremental_update(after.critics, after.target_critics, self.target_rate)
            after = after._replace(target_critics=behind)
        notes += fitted.notes + self.note(entropy=entropy, temperature=temperature)
        return Noted(after, notes)

    def _gaussian(self, actor: Weights, env: Environment, seen: Observation) -> tuple[Array, Array]:
        mean, spread = jnp.split(self.actor_outputs(actor, seen, 2 * action_size(env)), 2, -1)
        # The offset starts the standard deviation near 1.
        return mean, LOG_STD_MIDDLE + LOG_STD_REACH * jnp.tanh(spread + 0.4)
