"""How much the hard tree's decisions depend on each input."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.agents.ppo_tree import act_hard
from ris_jax.environment import Environment, Observation
from ris_jax.experiments.writing import write_plain_csv
from ris_jax.report.explain.subject import Subject
from ris_jax.report.style import COLOURS, figure

BARS = 80
PRODUCTS = 2 * 10**10
"""Work grows with the square of the inputs, so very wide trees are measured on fewer states."""


def importance(subject: Subject) -> np.ndarray:
    """For each input, the share of decisions that change when it is shuffled among the states."""
    count = max(PRODUCTS // (len(subject.inputs) * subject.maps.size), 256)
    rows = np.random.default_rng(0).permutation(len(subject.states))[:count]
    seen = jax.tree.map(lambda leaf: leaf[rows], subject.seen)
    return np.asarray(_changed(subject.weights, subject.env, seen), np.float64)


def draw_importance(stem: Path, subject: Subject) -> None:
    """The inputs as bars, most important first."""
    shares = importance(subject)
    order = np.argsort(-shares, kind="stable")
    shown = order[:BARS]
    width = 5 + 0.07 * max(map(len, subject.inputs))
    with figure(stem, (width, 1.1 + 0.18 * len(shown))) as drawing:
        axes = drawing.subplots()
        bars = axes.barh(range(len(shown)), 100 * shares[shown], color=COLOURS[0])
        axes.bar_label(bars, fmt="%.1f", padding=2)
        axes.set_yticks(range(len(shown)), [subject.inputs[column] for column in shown])
        axes.grid(axis="y", visible=False)
        axes.set(
            title=f"Feature importance ({len(shown)} of {len(order)} inputs)",
            xlabel="decisions that change when the input is shuffled (%)",
            xlim=(0, max(112 * shares.max(), 1)),
            ylim=(len(shown) - 0.4, -0.6),
        )
    rows = [
        {"rank": rank, "feature": subject.inputs[column], "importance": shares[column]}
        for rank, column in enumerate(order, 1)
    ]
    write_plain_csv(stem, rows)


@jax.jit(static_argnames="env")
def _changed(weights: Any, env: Environment, seen: Observation) -> Array:
    def decide(features: Array) -> Array:
        return act_hard(None, weights, env, None, seen._replace(features=features))

    states, usual = seen.features, decide(seen.features)

    def share(column: Array) -> Array:
        # The states are in random order, so each takes its neighbour's value.
        shuffled = states.at[:, column].set(jnp.roll(states[:, column], 1))
        return (decide(shuffled) != usual).any(-1).mean()

    return jax.lax.map(share, jnp.arange(states.shape[1]))
