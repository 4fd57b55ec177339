"""The convex step of `sca`: the nearest path that keeps to the speed limit and the area."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

type Path = Float[Array, "slots 2"]

STEP_PENALTY, BOX_PENALTY, PIN_PENALTY = 20.0, 0.3, 100.0
"""ADMM's weights. The first suits taut stretches of some tens of slots."""


def nearest_path(
    wanted: Path,
    start: Float[Array, " 2"],
    reach: Float[Array, " slots"],
    low: Path,
    high: Path,
    iterations: int = 400,
) -> Path:
    """Minimise ``Σ|q_t - wanted_t|²`` with ``|q_t - q_{t-1}| <= reach_t`` and ``low <= q <= high``.

    The path begins after `start`, and equal bounds pin a point. Each ADMM iteration is one
    tridiagonal solve, so the cost is linear in the slots.

    >>> far = jnp.full((2, 2), jnp.array([9.0, 0.0]))
    >>> path = nearest_path(far, jnp.zeros(2), jnp.ones(2), -far - 9, far + 9)
    >>> path[:, 0].round(2).tolist()
    [1.0, 2.0]
    """
    weight = jnp.where((low == high).all(-1), PIN_PENALTY, BOX_PENALTY)
    band = jnp.full(len(wanted), -STEP_PENALTY, wanted.dtype)
    diagonal = (1 + weight - 2 * band).at[-1].add(-STEP_PENALTY)
    # Offsets from a nearby path are small, so float32 resolves them finely.
    origin = jnp.clip(wanted, low, high)
    origin_steps = jnp.diff(origin, axis=0, prepend=start[None])

    def iterate(_: Array, carry: Any) -> Any:
        offset, step_dual, box_dual = carry
        steps = origin_steps + jnp.diff(offset, axis=0, prepend=0) + step_dual
        legal, boxed = _cap(steps, reach), jnp.clip(offset + box_dual, low - origin, high - origin)
        step_dual, box_dual = steps - legal, offset + box_dual - boxed
        pull = -jnp.diff(legal - step_dual - origin_steps, axis=0, append=0)
        target = wanted - origin + weight[:, None] * (boxed - box_dual) + STEP_PENALTY * pull
        offset = jax.lax.linalg.tridiagonal_solve(
            band.at[0].set(0), diagonal, band.at[-1].set(0), target
        )
        return offset, step_dual, box_dual

    offset, _, _ = jax.lax.fori_loop(0, iterations, iterate, (jnp.zeros_like(wanted),) * 3)
    return jnp.clip(origin + offset, low, high)


def chase(path: Path, start: Float[Array, " 2"], reach: Float[Array, " slots"]) -> Path:
    """Follow `path` as closely as `reach` allows, which removes what ADMM leaves over the limit."""

    def move(here: Array, slot: tuple[Array, Array]) -> tuple[Array, Array]:
        there = here + _cap(slot[0] - here, slot[1])
        return there, there

    return jax.lax.scan(move, start, (path, reach))[1]


def _cap(steps: Array, reach: Array) -> Array:
    length = jnp.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2)
    return steps * (reach / jnp.maximum(length, reach))[..., None]
