"""What is explained: one seed's tree, its names, and the states that it meets."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents.ppo_estimates import spread, standardized
from ris_jax.agents.ppo_tree import TreePPO, act_hard, leaf_answers
from ris_jax.environment import Discrete, Environment, Observation
from ris_jax.networks import cascade
from ris_jax.networks.rules import rule_index
from ris_jax.report.explain import nodes


class Subject:
    """A finished `TreePPO` policy, with its standardising folded into the weights.

    Every linear form is a row ``[bias, weight of each input]`` in float64.
    """

    def __init__(self, weights: Any, env: Environment, seen: Observation) -> None:
        self.weights, self.env, self.seen = jax.device_get(weights), env, jax.device_get(seen)
        self.states = np.asarray(self.seen.features, np.float64)
        self.masked = seen.allowed is not None
        tree = {name: np.asarray(part, np.float64) for name, part in weights["actor"].items()}
        self.feature_gates = self._in_own_units(tree["feature_gates"])
        self.maps = self._in_own_units(np.pad(tree["feature_leaves"], [(0, 0), (0, 0), (1, 0)]))
        self.decision_gates, self.logits = tree["decision_gates"], tree["decision_leaves"]
        self.sizes = env.actions.sizes if isinstance(env.actions, Discrete) else ()
        """The heads of a discrete action; none if it is continuous."""
        answers = np.asarray(_leaf_answers(weights["actor"]["decision_leaves"], env), np.float64)
        self.answers = answers if self.sizes else np.tanh(answers)
        """Each leaf's probabilities, or its continuous action."""

        self.inputs = _names(env.feature_names, "input", self.states.shape[1])
        self.features = [f"f{number}" for number in range(self.maps.shape[1])]
        choices = [f"head {h}: choice {c}" for h, n in enumerate(self.sizes) for c in range(n)]
        self.outputs = _names(env.action_names or choices, "output", self.logits.shape[1])

        self.routes, rule = jax.device_get(_routes(weights, seen.features))
        """Ones and zeros: decision leaves by feature leaves by states."""
        shares = self.routes.mean(-1, dtype=np.float64)
        self.feature_tree = nodes.full_tree(shares.sum(0))
        self.decision_tree = nodes.full_tree(shares.sum(1))
        self.rules = self.weights["rules"]
        rule_shares = np.bincount(rule, minlength=len(self.rules["outputs"])) / len(rule)
        self.rule_tree = nodes.rule_tree(self.rules["parent"], rule_shares)
        if not self.masked:
            self.rule_tree = nodes.merged(
                self.rule_tree, lambda rule: self.action(self.rules["outputs"][rule])
            )

    @property
    def rules_title(self) -> str:
        """What the short rules are, and how many."""
        count = len(self.rule_tree.leaves())
        return f"{count} rule{'s' * (count != 1)} fitted to imitate the hard tree"

    def heads(self) -> list[np.ndarray]:
        """The outputs of each head of a discrete action."""
        return np.split(np.arange(sum(self.sizes)), np.cumsum(self.sizes)[:-1])

    def action(self, outputs: np.ndarray) -> list[str]:
        """The action that a leaf's or a rule's outputs stand for, one part after another."""
        if self.sizes:
            return [self.outputs[head[outputs[head].argmax()]] for head in self.heads()]
        return [f"{name} = {value:.4g}" for name, value in zip(self.outputs, outputs, strict=True)]

    def rule_test(self, split: int) -> str:
        """One test of the short rules."""
        name, threshold = self.inputs[self.rules["feature"][split]], self.rules["threshold"][split]
        # The shortest digits that give back this very threshold.
        return f"{name} > {np.format_float_positional(threshold, trim='-')}"

    def per_deviation(self, forms: np.ndarray) -> np.ndarray:
        """Forms on the inputs as standard deviations from their mean, so that weights compare."""
        at_mean = forms[..., :1] + forms[..., 1:] @ self.states.mean(0)[:, None]
        return np.concatenate([at_mean, forms[..., 1:] * self.states.std(0)], -1)

    def _in_own_units(self, forms: np.ndarray) -> np.ndarray:
        moments = self.weights["moments"]
        weights = forms[..., 1:] / np.asarray(spread(moments), np.float64)
        return np.concatenate([forms[..., :1] - weights @ moments["mean"][:, None], weights], -1)


@jax.jit
def visited(agent: TreePPO, scenario: Any, key: PRNGKeyArray, weights: Any) -> Observation:
    """What the hard tree sees. With the key of `TreePPO.finish`, these states pruned it."""
    return agent.visit(key, act_hard, weights, scenario.environment(agent.discrete), scenario)[0]


_leaf_answers = jax.jit(leaf_answers, static_argnames="env")


@jax.jit
def _routes(weights: Any, states: Array) -> tuple[Array, Array]:
    inputs = standardized(weights["moments"], states)
    taken = cascade.routes(weights["actor"], inputs, "hard") > 0
    return taken, rule_index(weights["rules"], states)


def _names(given: Sequence[str], kind: str, count: int) -> list[str]:
    """Names on one line each, so that none can break out of a label or a comment."""
    names = given or [f"{kind} {number}" for number in range(count)]
    return ["".join(c if c.isprintable() else " " for c in name) for name in names]
