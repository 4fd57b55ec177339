"""PPO whose actor is a cascading decision tree, and the readable policies made from that tree."""

from collections.abc import Callable
from typing import Annotated, Any, override

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.base import Act, OnOtherWeights, Weights
from ris_jax.agents.ppo import PPO, as_distribution, output_count
from ris_jax.agents.ppo_estimates import standardized
from ris_jax.agents.rollout import Episodes, advance, start_episodes
from ris_jax.environment import Discrete, Environment, Observation, Params
from ris_jax.fields import Count, Natural, Positive, between
from ris_jax.networks import cascade
from ris_jax.networks.axes import fit_axes
from ris_jax.networks.heads import split_heads
from ris_jax.networks.rules import fit_rules, rule_index

Depth = Annotated[int, between(0, 6)]


class TreePPO(PPO):
    """PPO with a `CascadingTree` as its actor. The critic stays an MLP."""

    name: str = "ppo_cdt"
    learning_rate: Positive = 0.03
    feature_depth: Depth = 3
    decision_depth: Depth = 3
    intermediate: Annotated[int, between(1, 64)] = 3
    """Features that the first tree hands to the second."""
    rules: Annotated[int, between(1, 256)] = 16
    """The most rules that the rule policy may have."""
    rule_rounds: Count = 6
    """Times that the rules and the axis-aligned tree are fitted, also to the states they visit."""
    axis_steps: Natural = 0
    """Gradient steps of the axis-aligned tree in each of those rounds."""
    pruning_episodes: Count = 512
    """Fresh episodes whose states decide the pruning, and each round's rules."""
    pruning_steps: Count = 20
    """Steps taken in each of them."""

    @override
    def init_actor(self, key: PRNGKeyArray, env: Environment, inputs: Array) -> Any:
        tree = cascade.CascadingTree(
            output_count(env),
            self.feature_depth,
            self.decision_depth,
            self.intermediate,
            leaf_scale=0.1,
        )
        return tree.init(key, inputs)["params"]

    @override
    def actor_outputs(self, actor: Any, env: Environment, inputs: Array) -> Array:
        mixed = cascade.mix_leaves(actor, inputs, leaf_answers(actor["decision_leaves"], env))
        return jnp.log(mixed + 1e-30) if self.discrete else mixed

    @override
    def finish(self, key: PRNGKeyArray, weights: Weights, env: Environment, params: Params) -> Any:
        """Add the ``pruned`` and ``axis`` trees and the ``rules``, from episodes of their own."""
        seen, _ = self.visit(key, act_hard, weights, env, params)
        pruned = cascade.prune(weights["actor"], standardized(weights["moments"], seen.features))
        key, parts = jax.random.fold_in(key, 1), (seen, weights, env, params)

        def new_rules(
            _: None, seen: Observation, targets: Array, number: Array
        ) -> tuple[None, Any]:
            return None, fit_rules(seen.features, targets, self.rules)

        def better_axes(last: Any, seen: Observation, targets: Array, number: Array) -> Any:
            inputs = standardized(weights["moments"], seen.features)

            def loss(tree: cascade.Tree, rows: Array) -> Array:
                outputs = self.actor_outputs(tree, env, inputs[rows])
                if self.discrete:
                    return -jnp.sum(targets[rows] * outputs, -1).mean()
                return optax.l2_loss(jnp.tanh(outputs), targets[rows]).mean()

            own_key = jax.random.fold_in(key, self.rule_rounds + number)
            return (fit_axes(own_key, last, loss, len(inputs), self.axis_steps, number == 1),) * 2

        rules = self._imitated("rules", act_rules, new_rules, None, key, *parts)
        axis = weights["actor"]
        if self.axis_steps:
            axis = self._imitated("axis", act_axis, better_axes, axis, key, *parts)
        return {**weights, "pruned": pruned, "rules": rules, "axis": axis}

    @override
    def policies(self) -> dict[str, Act]:
        return super().policies() | {
            f"{self.name}_hard": act_hard,
            f"{self.name}_pruned": act_pruned,
            f"{self.name}_axis": act_axis,
            f"{self.name}_rules": act_rules,
        }

    def visit(
        self, key: PRNGKeyArray, act: Act, weights: Weights, env: Environment, params: Params
    ) -> tuple[Observation, Array]:
        """What `act` sees in fresh episodes, all first steps first, and its mean reward."""

        def step(episodes: Episodes, key: PRNGKeyArray) -> tuple[Episodes, Any]:
            actions = act(self, weights, env, key, episodes.observation)
            episodes, taken = advance(key, episodes, actions, env, params)
            return episodes, (taken.observation, taken.reward)

        keys = jax.random.split(jax.random.fold_in(key, 0), 1 + self.pruning_steps)
        episodes = start_episodes(keys[0], self.pruning_episodes, env, params)
        _, (seen, rewards) = jax.lax.scan(step, episodes, keys[1:])
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), seen), rewards.mean()

    def _imitated(
        self,
        name: str,
        act: Act,
        fit: Callable[[Any, Observation, Array, Array], tuple[Any, Any]],
        first: Any,
        key: PRNGKeyArray,
        seen: Observation,
        weights: Weights,
        env: Environment,
        params: Params,
    ) -> Any:
        """The best of some fits to the hard tree, also where their errors lead (Ross et al. 2011).

        `fit` takes what it carries, states, targets and the round, and gives the weights of `name`.
        """

        def one_round(carry: tuple[Any, Observation], number: Array) -> tuple[Any, Any]:
            last, seen = carry
            targets = _as_outputs(act_hard(self, weights, env, key, seen), env)
            last, fitted = fit(last, seen, targets, number)
            # Every round plays the same episodes, so their rewards compare closely.
            visited, reward = self.visit(key, act, {**weights, name: fitted}, env, params)
            chance = 1 / (number + 1)
            fresh = jax.random.bernoulli(jax.random.fold_in(key, number), chance, (len(targets), 1))
            seen = jax.tree.map(lambda *both: jnp.where(fresh, *both), visited, seen)
            return (last, seen), (fitted, reward)

        numbers = 1 + jnp.arange(self.rule_rounds)
        _, (candidates, rewards) = jax.lax.scan(one_round, (first, seen), numbers)
        return jax.tree.map(lambda stacked: stacked[rewards.argmax()], candidates)


def leaf_answers(leaves: Array, env: Environment) -> Array:
    """What the soft tree averages: each head's probabilities, or continuous outputs as they are."""
    if not isinstance(env.actions, Discrete):
        return leaves
    return jax.nn.softmax(split_heads(leaves, env.actions.sizes))[:, *_choices(env.actions)]


def _choices(actions: Discrete) -> tuple[np.ndarray, ...]:
    """For each output, its head and its place in that head."""
    return np.nonzero(np.arange(max(actions.sizes)) < np.array(actions.sizes)[:, None])


def _as_outputs(actions: Array, env: Environment) -> Array:
    """Discrete actions as one-hot rows; continuous ones as they are."""
    if not isinstance(env.actions, Discrete):
        return actions
    head, place = _choices(env.actions)
    return (actions[:, head] == place).astype(float)


def act_hard(
    agent: Any, weights: Weights, env: Environment, key: PRNGKeyArray | None, seen: Observation
) -> Array:
    """The action of the leaf that the likelier child of each gate leads to."""
    tree, inputs = weights["actor"], standardized(weights["moments"], seen.features)
    outputs = cascade.mix_leaves(tree, inputs, tree["decision_leaves"], "hard")
    return as_distribution(outputs, weights, env, seen).mode()


act_pruned = OnOtherWeights(act_hard, lambda own: {**own, "actor": own["pruned"]})
act_axis = OnOtherWeights(act_hard, lambda own: {**own, "actor": cascade.axis_aligned(own["axis"])})


def act_rules(
    agent: Any, weights: Weights, env: Environment, key: PRNGKeyArray, seen: Observation
) -> Array:
    """The action of the rule that applies. Rules read the features in their own units."""
    rules = weights["rules"]
    outputs = jnp.asarray(rules["outputs"])[rule_index(rules, seen.features)]
    if not isinstance(env.actions, Discrete):
        return outputs
    return as_distribution(outputs, weights, env, seen).mode()
