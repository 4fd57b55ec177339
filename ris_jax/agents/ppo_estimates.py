"""The small parts of PPO: advantages, the clipped objective, shuffling and feature moments."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray


def advantages(
    errors: Float[Array, "steps *batch"], ended: Bool[Array, "steps *batch"], decay: ArrayLike
) -> Float[Array, "steps *batch"]:
    """Generalised advantage estimates (Schulman et al. 2016) from temporal-difference errors.

    ``A_t = δ_t + decay · A_{t+1}``, where `decay` is γλ and the sum stops at an episode's end.

    >>> advantages(jnp.ones(3), jnp.array([False, True, False]), 0.5).tolist()
    [1.5, 1.0, 1.0]
    """

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, last = step
        return (error + jnp.where(last, 0, decay * later),) * 2

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, ended), reverse=True)[1]


def clipped_objective(ratio: Array, advantage: Array, clip: ArrayLike) -> Array:
    """``min(ratio · A, clip(ratio, 1 - ε, 1 + ε) · A)`` (Schulman et al. 2017).

    >>> clipped_objective(jnp.array([2.0, 2.0]), jnp.array([1.0, -1.0]), 0.25).tolist()
    [1.25, -2.0]
    """
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def shuffles(key: PRNGKeyArray, count: int, size: int) -> Array:
    """`count` random orders of ``range(size)``, good enough to deal out minibatches.

    Each word holds random bits above an index. One plain sort of those is several times faster
    than the keyed sorts of `jax.random.permutation`; the rare ties keep their order.
    """
    index = jnp.uint32(2 ** (size - 1).bit_length() - 1)
    noise = jax.random.bits(key, (count, size), jnp.uint32) & ~index
    return jnp.sort(noise | jnp.arange(size, dtype=jnp.uint32), stable=False) & index


def merge_moments(
    moments: dict[str, Array], batch: Float[Array, "samples features"], earlier_batches: ArrayLike
) -> dict[str, Array]:
    """Each feature's ``mean`` and ``variance`` over this batch and as large earlier ones."""
    share = 1 / (jnp.asarray(earlier_batches) + 1)
    shift = batch.mean(0) - moments["mean"]
    kept = (1 - share) * (moments["variance"] + share * shift**2)
    return {"mean": moments["mean"] + share * shift, "variance": kept + share * batch.var(0)}


def spread(moments: dict[str, Array]) -> Array:
    """What standardising divides by: the standard deviation, or 1 for a constant feature.

    A floor would instead blow up such a feature once it moves, as it may under ``evaluate``.
    """
    deviation = jnp.sqrt(moments["variance"])
    return jnp.where(deviation > 1e-4 * jnp.abs(moments["mean"]) + 1e-6, deviation, 1)


def standardized(moments: dict[str, Array], features: Array) -> Array:
    """`features` as standard deviations from their mean."""
    return (features - moments["mean"]) / spread(moments)
