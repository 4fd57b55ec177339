"""Small trees whose every test compares one input with a threshold, grown under `jit`.

Rules are a dict of arrays. Every input starts at rule 0, and split s sends those at rule
``parent[s]`` with ``x[feature[s]] > threshold[s]`` on to the new rule s + 1; an unused split has
parent -1. ``outputs[r]`` is the answer of rule r.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

type Rules = dict[str, Array]

THRESHOLDS = 63
"""Quantiles of each input that a split chooses from."""
CANDIDATES = 128
"""Of more inputs than this, splits use those that correlate most with the targets."""


def rule_index(rules: Rules, x: Float[Array, "*batch inputs"]) -> Int[Array, "*batch"]:
    """The rule that applies to `x`."""

    def follow(split: Array, index: Array) -> Array:
        return _after_split(rules, split, x, index)

    start = jnp.zeros(x.shape[:-1], int)
    count = len(rules["parent"])
    return jax.lax.fori_loop(0, count, follow, start) if count else start


def fit_rules(
    x: Float[Array, "samples inputs"], targets: Float[Array, "samples outputs"], count: int
) -> Rules:
    """At most `count` rules that predict `targets`, adding the split that removes most error.

    The error is the squared one, which for one-hot targets is the Gini impurity.

    >>> x = jnp.arange(8.0)[:, None]
    >>> rules = fit_rules(x, 1.0 * (x > 2), 4)
    >>> rules["parent"].tolist(), rules["outputs"][rule_index(rules, x[2:4])].tolist()
    ([0, -1, -1], [[0.0], [1.0]])
    """
    if x.shape[1] > CANDIDATES:
        scores = (x - x.mean(0)) / (x.std(0) + 1e-30)
        kept = jax.lax.top_k(((scores.T @ (targets - targets.mean(0))) ** 2).sum(1), CANDIDATES)[1]
        rules = fit_rules(x[:, kept], targets, count)
        return {**rules, "feature": kept[rules["feature"]]}
    edges = jnp.quantile(x, jnp.arange(1, THRESHOLDS + 1) / (THRESHOLDS + 1), axis=0).T
    bins = jax.vmap(jnp.searchsorted)(edges, x.T)
    # Column 0 counts samples, so one sum gives both a group's size and its total.
    rows = jnp.pad(targets, ((0, 0), (1, 0)), constant_values=1)

    def grow(split: Array, carry: tuple[Rules, Array]) -> tuple[Rules, Array]:
        rules, index = carry

        def gains(bins: Array) -> Array:
            cells = jnp.zeros((count, THRESHOLDS + 1, rows.shape[1])).at[index, bins].add(rows)
            running = cells.cumsum(1)
            below, whole = running[:, :-1], running[:, -1:]
            above = whole - below
            # The gain in this form is exactly 0 for an empty side, with no cancellation.
            sizes = below[..., 0] * above[..., 0] / jnp.maximum(whole[..., 0], 1)
            return sizes * ((_mean(below) - _mean(above)) ** 2).sum(-1)

        gain = jax.lax.map(gains, bins)
        feature, parent, edge = jnp.unravel_index(gain.argmax(), gain.shape)
        useful, column, above = gain.max() > 1e-6 * len(x), x[:, feature], bins[feature] > edge
        # Midway between two values, so that rounding cannot move an input that takes only a few.
        gap = column.max(where=~above, initial=-jnp.inf), column.min(where=above, initial=jnp.inf)
        chosen = {
            "parent": jnp.where(useful, parent, -1),
            "feature": feature,
            "threshold": jnp.where(useful, sum(gap) / 2, 0),
        }
        rules = {name: rules[name].at[split].set(value) for name, value in chosen.items()}
        return rules, _after_split(rules, split, x, index)

    unused = jnp.full(count - 1, -1, int)
    rules = {"parent": unused, "feature": unused, "threshold": jnp.zeros(count - 1, x.dtype)}
    index = jnp.zeros(len(x), int)
    if count > 1:
        rules, index = jax.lax.fori_loop(0, count - 1, grow, (rules, index))
    return {**rules, "outputs": _mean(jax.ops.segment_sum(rows, index, count))}


def _mean(sums: Array) -> Array:
    return sums[..., 1:] / jnp.maximum(sums[..., :1], 1)


def _after_split(rules: Rules, split: Array, x: Array, index: Array) -> Array:
    parent, feature, threshold = (
        jnp.asarray(rules[name])[split] for name in ("parent", "feature", "threshold")
    )
    return jnp.where(
        (index == parent) & (jnp.asarray(x)[..., feature] > threshold), split + 1, index
    )
