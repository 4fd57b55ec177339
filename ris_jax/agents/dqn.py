"""Deep Q-learning (Mnih et al. 2015) and its double variant (van Hasselt et al. 2016)."""

from typing import Any, ClassVar, Literal, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Noted, Role, Weights
from ris_jax.agents.off_policy import OffPolicy, OffPolicyState
from ris_jax.agents.rollout import Transition
from ris_jax.environment import Discrete, Environment, Observation
from ris_jax.fields import Count, Fraction
from ris_jax.networks.heads import chosen, split_heads
from ris_jax.networks.mlp import MLP


class Learner(NamedTuple):
    """Flax variables of the online and target networks, and the optimiser's state."""

    online: Any
    target: Any
    optimizer: optax.OptState


class DQN(OffPolicy):
    """Epsilon-greedy Q-learning with one head for each part of the action.

    The target is ``r + discount · max Q'(s')``. With `double`, the online network picks the next
    action and the target network values it.
    """

    discrete: ClassVar[bool] = True  # pyrefly: ignore[bad-override]
    noted: ClassVar[tuple[str, ...]] = (
        "reward",
        "exploration",
        "q_value",
        "critic_loss",
        "critic_gradient_norm",
    )

    name: str = "dqn"
    double: bool = False
    mixing: Literal["independent", "mean"] = "independent"
    """Whether each head is fitted to the target on its own, or their mean is."""
    loss: Literal["squared", "huber"] = "squared"
    target_every: Count = 1
    """Updates from one target update to the next."""
    epsilon_start: Fraction = 1.0
    epsilon_end: Fraction = 0.05
    """Chance that a head picks at random among its allowed choices."""

    def network(self, role: Role, inputs: int, outputs: int) -> nn.Module:
        """The Flax module that gives each choice's value. Override it to bring your own.

        Its role is always "critic". The paper's widths are 2|S| and 2|A|.
        """
        return MLP(
            self.widths(2 * inputs, 2 * outputs), outputs, self.activation, self.normalization
        )

    def _q_network(self, env: Environment, features: int) -> nn.Module:
        return self.network("critic", features, sum(_sizes(env)))

    def values(self, weights: Weights, env: Environment, observation: Observation) -> Array:
        """Q values ``[..., heads, widest]``, with ``-inf`` where a choice is not allowed."""
        network = self._q_network(env, observation.features.shape[-1])
        flat: Any = network.apply(weights, observation.features)
        return split_heads(flat, _sizes(env), observation.allowed)

    @override
    def weights(self, state: OffPolicyState) -> Weights:
        return state.learner.online

    @override
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        return self.values(weights, env, observation).argmax(-1)

    @override
    def init_learner(
        self, key: PRNGKeyArray, env: Environment, observation: Observation
    ) -> Learner:
        features = observation.features
        online = self._q_network(env, len(features)).init(key, features)
        return Learner(
            online, online, self.gradient_step(self.learning_rate).init(online["params"])
        )

    @override
    def explore(
        self, key: PRNGKeyArray, state: OffPolicyState, progress: Array, env: Environment
    ) -> tuple[Array, None]:
        values = self.values(state.learner.online, env, state.episodes.observation)
        coin, pick = jax.random.uniform(key, (2, *values.shape[:-1]))
        if state.episodes.observation.allowed is None:
            random = (pick * np.array(_sizes(env))).astype(int)
        else:
            allowed_so_far = jnp.cumsum(values != -jnp.inf, -1)
            random = jnp.argmax(allowed_so_far > pick[..., None] * allowed_so_far[..., -1:], -1)
        return jnp.where(coin < self.exploration(progress), random, values.argmax(-1)), None

    @override
    def exploration(self, progress: Array) -> Array:
        return self.epsilon_start + progress * (self.epsilon_end - self.epsilon_start)

    @override
    def learn(
        self, key: PRNGKeyArray, learner: Learner, batch: Transition, count: Array, env: Environment
    ) -> Noted[Learner]:
        target = self.bootstrap(batch, lambda seen: self._next_value(learner, seen, env))

        def loss(params: Any) -> tuple[Array, Any]:
            weights = {**learner.online, "params": params}
            value, statistics = self._values_of(weights, env, batch.observation, batch.action, True)
            if self.mixing == "mean":
                value = value.mean(-1, keepdims=True)
            return error(value), (value, statistics)

        def error(value: Array) -> Array:
            penalty = optax.huber_loss if self.loss == "huber" else optax.l2_loss
            return penalty(value - target[:, None]).mean()

        params = learner.online["params"]
        gradient, (value, statistics) = jax.grad(loss, has_aux=True)(params)
        notes = self.sampled_note(
            count,
            lambda: {
                "q_value": value.mean(),
                "critic_loss": error(value),
                "critic_gradient_norm": optax.tree.norm(gradient),
            },
        )
        change, optimizer = self.gradient_step(self.learning_rate).update(
            gradient, learner.optimizer
        )
        online = {**statistics, "params": optax.apply_updates(params, change)}
        # With float64 enabled, the observations would widen the normalisation's statistics.
        online = jax.tree.map(lambda new, old: new.astype(old.dtype), online, learner.online)
        behind = learner.target
        if not env.one_step:
            rate = jnp.where((count + 1) % self.target_every == 0, self.target_rate, 0)
            behind = optax.incremental_update(online, behind, rate)
        return Noted(Learner(online, behind, optimizer), notes)

    def _next_value(self, learner: Learner, seen: Observation, env: Environment) -> Array:
        if not self.double:
            return self.values(learner.target, env, seen).max(-1).mean(-1)
        best = self.values(learner.online, env, seen).argmax(-1)
        return self._values_of(learner.target, env, seen, best, False)[0].mean(-1)

    def _values_of(
        self, weights: Weights, env: Environment, seen: Observation, action: Array, training: bool
    ) -> tuple[Array, Any]:
        """Each head's value of a batch of actions, and the normalisation's new statistics."""
        network, sizes = self._q_network(env, seen.features.shape[-1]), _sizes(env)
        options: dict[str, Any] = {"mutable": "batch_stats"}
        options |= {"training": training} if isinstance(network, MLP) else {}
        if type(network) is not MLP or action.size >= network.outputs:
            flat, statistics = network.apply(weights, seen.features, **options)
            return chosen(split_heads(flat, sizes), action), statistics
        # A very wide output layer is cut down to the choices that occur in the batch.
        used, last = (action + np.cumsum((0, *sizes[:-1]))).ravel(), f"Dense_{len(network.hidden)}"
        layer = jax.tree.map(lambda leaf: leaf[..., used], weights["params"][last])
        narrow = {**weights, "params": {**weights["params"], last: layer}}
        flat, statistics = network.clone(outputs=len(used)).apply(narrow, seen.features, **options)
        return jnp.einsum("bbh->bh", flat.reshape(len(action), *action.shape)), statistics


def _sizes(env: Environment) -> tuple[int, ...]:
    assert isinstance(env.actions, Discrete)
    return env.actions.sizes
