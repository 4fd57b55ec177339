"""Separate random streams, so that no draw is used both to learn or select and to test."""

import enum

import jax
from jaxtyping import ArrayLike, PRNGKeyArray


class Stream(enum.IntEnum):
    """What a key is for. Stored results depend on these numbers."""

    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    FINISHING = 3
    PRIORS = 4


def stream_key(seed: ArrayLike, stream: Stream) -> PRNGKeyArray:
    """The key of one stream of one seed."""
    return jax.random.fold_in(jax.random.key(seed), int(stream))
