"""Complex arithmetic that keeps finite values and gradients at zero and at extreme scales."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

Tree = TypeVar("Tree")


def abs2(z: Array) -> Array:
    """``|z|²``, smooth at zero.

    >>> float(abs2(jnp.array(3 + 4j)))
    25.0
    """
    return jnp.real(z) ** 2 + jnp.imag(z) ** 2


def phasor(radians: ArrayLike) -> Array:
    """``exp(j·radians)``."""
    return jax.lax.complex(jnp.cos(radians), jnp.sin(radians))


def computed_once(values: Tree) -> Tree:
    """`values` unchanged, but held in memory before anything uses them.

    On a CPU, XLA repeats sines and random draws for every entry that they are broadcast to, and
    drops optimisation barriers first. A branch that it cannot resolve does stop it.
    """

    def behind_a_branch(values: Tree) -> Tree:
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, lambda: values, lambda: jax.tree.map(jnp.zeros_like, values))

    return jax.lax.platform_dependent(values, cpu=behind_a_branch, default=lambda same: same)


def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` at full precision; GPUs otherwise round float32 products to TF32."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def largest_part(z: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """The largest real or imaginary magnitude along `axis`, or 1 if all are 0; no gradient.

    Dividing by it first keeps squares within range.
    """
    parts = jnp.maximum(jnp.abs(jnp.real(z)), jnp.abs(jnp.imag(z)))
    largest = jax.lax.stop_gradient(jnp.max(parts, axis, keepdims=axis is not None))
    return jnp.where(largest >= jnp.finfo(largest.dtype).tiny, largest, 1)


def normalize(z: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """`z` scaled to unit norm along `axis` (all axes by default). Zeros stay zeros.

    >>> normalize(jnp.array([3e-30, 4e-30])).round(3)
    Array([0.6, 0.8], dtype=float32)
    """
    z = z * (1 / largest_part(z, axis))
    power = jnp.sum(abs2(z), axis, keepdims=True)
    return z * jax.lax.rsqrt(jnp.where(power > 0, power, 1))


def unit_modulus(z: Array) -> Array:
    """``z/|z|`` for each entry, and 1 where `z` is 0.

    >>> unit_modulus(jnp.array([0, 2j, -1e30])).round(3).tolist()
    [(1+0j), 1j, (-1+0j)]
    """
    z = normalize(z, axis=())
    return jnp.where(abs2(z) > 0, z, 1 + 0j)
