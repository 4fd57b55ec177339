"""Fine-tuning a cascading tree whose gates each test one value."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.networks.cascade import Tree, axis_aligned

BATCH, LEARNING_RATE = 256, 0.03


def fit_axes(
    key: PRNGKeyArray,
    tree: Tree,
    loss: Callable[[Tree, Array], Array],
    samples: int,
    steps: int,
    gradually: Array,
) -> Tree:
    """An axis-aligned tree after Adam's steps down ``loss(soft tree, rows of the samples)``.

    If `gradually`, each gate's lesser weights fade over half of the steps, so that the rest of the
    tree can take over their work.
    """
    optimizer = optax.flatten(optax.adam(optax.linear_schedule(LEARNING_RATE, 0, steps)))

    def step(carry: tuple[Tree, Any], number: Array) -> tuple[Any, None]:
        tree, moments = carry
        rows = jax.random.randint(jax.random.fold_in(key, number), (BATCH,), 0, samples)
        lesser = gradually * jnp.maximum(1 - 2 * number / steps, 0)

        def faded(tree: Tree) -> Array:
            return loss(optax.incremental_update(tree, axis_aligned(tree), lesser), rows)

        change, moments = optimizer.update(jax.grad(faded)(tree), moments)
        return (optax.apply_updates(tree, change), moments), None

    tree, _ = jax.lax.scan(step, (tree, optimizer.init(tree)), jnp.arange(steps))[0]
    return axis_aligned(tree)
