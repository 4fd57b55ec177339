"""A ring buffer of transitions whose write position follows from the iteration number."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray


def empty_replay(batch: Any, capacity: int) -> Any:
    """Room for `capacity` transitions, rounded up to whole batches shaped like `batch`."""

    def room(leaf: Any) -> Array:
        count, *shape = leaf.shape
        return jnp.zeros((-(-capacity // count) * count, *shape), leaf.dtype)

    return jax.tree.map(room, batch)


def store(replay: Any, batch: Any, iteration: Array) -> Any:
    """Write this iteration's batch over the oldest one.

    Call it before sampling and outside any branch, or XLA copies the buffer on every step.
    """

    def write(stored: Array, new: Array) -> Array:
        start = iteration % (len(stored) // len(new)) * len(new)
        return jax.lax.dynamic_update_slice_in_dim(stored, new, start, 0)

    return jax.tree.map(write, replay, batch)


def sample(key: PRNGKeyArray, replay: Any, stored_count: Array, size: int) -> Any:
    """`size` transitions, uniformly and with replacement, from the first `stored_count`."""
    # A third of randint's work; it favours some rows by at most stored_count parts in 2³².
    rows = jax.random.bits(key, (size,), jnp.uint32) % jnp.asarray(stored_count, jnp.uint32)
    return jax.tree.map(lambda stored: stored.at[rows].get(mode="promise_in_bounds"), replay)
