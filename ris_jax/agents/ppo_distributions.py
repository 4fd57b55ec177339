"""The action distributions of a stochastic policy. Leading axes are batch axes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.networks.heads import chosen


class Categorical(NamedTuple):
    """Independent choices, one for each head. A logit of ``-inf`` is never picked."""

    logits: Float[Array, "*batch heads widest"]

    def sample(self, key: PRNGKeyArray) -> Array:
        return jax.random.categorical(key, self.logits)

    def mode(self) -> Array:
        return self.logits.argmax(-1)

    def log_probability(self, action: Array) -> Array:
        return chosen(jax.nn.log_softmax(self.logits), action).sum(-1)

    def entropy(self) -> Array:
        logs = jax.nn.log_softmax(self.logits)
        return -(jnp.exp(logs) * jnp.where(jnp.isneginf(logs), 0, logs)).sum((-2, -1))

    def bounded(self, action: Array) -> Array:
        """A sample as the environment takes it."""
        return action


class Gaussian(NamedTuple):
    """Independent normal coordinates around a mean in [-1, 1]."""

    mean: Float[Array, "*batch size"]
    log_std: Float[Array, " size"]

    def sample(self, key: PRNGKeyArray) -> Array:
        return self.mean + jnp.exp(self.log_std) * jax.random.normal(key, self.mean.shape)

    def mode(self) -> Array:
        return self.mean

    def log_probability(self, action: Array) -> Array:
        return jax.scipy.stats.norm.logpdf(action, self.mean, jnp.exp(self.log_std)).sum(-1)

    def entropy(self) -> Array:
        return (self.log_std + jnp.log(2 * jnp.pi * jnp.e) / 2).sum()

    def bounded(self, action: Array) -> Array:
        """A sample as the environment takes it. Probabilities are those of the unclipped one."""
        return jnp.clip(action, -1, 1)


type Distribution = Categorical | Gaussian
