"""Outputs that hold one value for every choice of several discrete action parts."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def split_heads(
    values: Float[Array, "*batch choices"], sizes: tuple[int, ...], allowed: Array | None = None
) -> Float[Array, "*batch heads widest"]:
    """One row for each head, with ``-inf`` at padding and at choices that are not allowed.

    >>> split_heads(jnp.array([1.0, 2.0, 3.0]), (1, 2)).tolist()
    [[1.0, -inf], [2.0, 3.0]]
    """
    if allowed is not None:
        values = jnp.where(allowed, values, -jnp.inf)
    batch, widest = values.shape[:-1], max(sizes)
    # Runs of equal heads are one reshape each, however many heads there are.
    starts = np.flatnonzero(np.diff(sizes, prepend=0))
    runs = jnp.split(values, np.cumsum((0, *sizes))[starts[1:]], axis=-1)
    padded = [
        jnp.pad(
            run.reshape(*batch, -1, sizes[start]),
            [(0, 0)] * (len(batch) + 1) + [(0, widest - sizes[start])],
            constant_values=-jnp.inf,
        )
        for start, run in zip(starts, runs, strict=True)
    ]
    return jnp.concatenate(padded, axis=-2)


def chosen(heads: Float[Array, "*batch heads widest"], action: Array) -> Array:
    """Each head's value at its part of `action`."""
    # A masked sum differentiates to a select; a gather would need a much slower scatter.
    return jnp.where(action[..., None] == jnp.arange(heads.shape[-1]), heads, 0).sum(-1)
