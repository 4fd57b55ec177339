"""Complex arithmetic that keeps finite values and gradients at zero and at extreme scales."""

import functools
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

QUARTER_TURN = 1.5703125, 4.837512969970703125e-4, 7.549789954891882e-8
"""π/2 in parts, of which the first two multiply whole numbers without rounding."""
SHORT_SUM = 4


@jax.jit
def abs2(z: Array) -> Array:
    """``|z|²``, smooth at zero.

    >>> float(abs2(jnp.array(3 + 4j)))
    25.0
    """
    return jnp.real(z) ** 2 + jnp.imag(z) ** 2


@jax.custom_jvp
@jax.jit
def phasor(radians: ArrayLike) -> Array:
    """``exp(j·radians)``, to within rounding.

    It sums the series around the nearest quarter turn, which vectorises. On a CPU, XLA calls the
    C library for each sine and cosine.
    """
    rest = jnp.asarray(radians, jnp.result_type(radians, 1.0))
    quarters = jnp.round(rest * (2 / math.pi))
    for part in QUARTER_TURN:
        rest -= quarters * part
    # An angle too large to resolve a radian still gives modulus 1.
    rest = jnp.clip(rest, -0.85, 0.85)
    cosine = sine = jnp.ones_like(rest)
    for power in range(10 if rest.dtype.itemsize <= 4 else 18, 0, -2):
        cosine = 1 - rest**2 * (1 / (power * (power - 1))) * cosine
        sine = 1 - rest**2 * (1 / (power * (power + 1))) * sine
    quadrant = quarters - 4 * jnp.floor(quarters / 4)
    odd, sign = (quadrant == 1) | (quadrant == 3), jnp.where(quadrant < 2, 1, -1)
    real, imaginary = jnp.where(odd, -rest * sine, cosine), jnp.where(odd, cosine, rest * sine)
    return jax.lax.complex(sign * real, sign * imaginary)


phasor.defjvps(lambda change, value, _: 1j * change * value)


def computed_once[Values](values: Values) -> Values:
    """`values` unchanged, but held in memory before anything uses them.

    On a CPU, XLA repeats sines and random draws for every entry that they are broadcast to, and
    drops optimisation barriers first. A branch that it cannot resolve does stop it.
    """

    def behind_a_branch(values: Values) -> Values:
        always = jax.lax.optimization_barrier(True)
        return jax.lax.cond(always, lambda: values, lambda: jax.tree.map(jnp.zeros_like, values))

    return jax.lax.platform_dependent(values, cpu=behind_a_branch, default=lambda same: same)


@jax.jit
def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` at full precision; GPUs otherwise round float32 products to TF32."""
    # A batched product costs a library call for each draw, which is more than a short sum does.
    if 0 < a.shape[-1] <= SHORT_SUM and b.ndim > 1:
        terms = zip(jnp.unstack(a, axis=-1), jnp.unstack(b, axis=-2), strict=True)
        rows = (..., None, slice(None)) if a.ndim > 1 else ...
        return functools.reduce(jnp.add, (column[..., None] * row[rows] for column, row in terms))
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def largest_part(z: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """The largest real or imaginary magnitude along `axis`, or 1 if all are 0; no gradient.

    Dividing by it first keeps squares within range.
    """
    parts = jnp.maximum(jnp.abs(jnp.real(z)), jnp.abs(jnp.imag(z)))
    largest = jax.lax.stop_gradient(jnp.max(parts, axis, keepdims=axis is not None))
    return jnp.where(largest >= jnp.finfo(largest.dtype).tiny, largest, 1)


@functools.partial(jax.jit, static_argnames="axis")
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
