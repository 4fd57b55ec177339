"""What a surface's elements can do."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.physics.numerics import phasor, unit_modulus


def phase_step_rad(bits: int) -> float:
    """The gap between neighbouring B-bit phases, ``2π/2^B``."""
    # Beyond 53 bits even float64 cannot tell neighbours apart.
    return 2 * math.pi / 2 ** min(bits, 53)


def quantize(reflection: Array, bits: int | None) -> Array:
    """The nearest of ``exp(j·2π·i/2^bits)``, or just modulus 1 when `bits` is None.

    `bits` is static under `jit`. Rounding has zero gradient.

    >>> quantize(jnp.array([2 + 1j, -1 + 0.5j]), 1).real.tolist()
    [1.0, -1.0]
    """
    if bits is None:
        return unit_modulus(reflection)
    if bits < 1:
        raise ValueError(f"bits must be at least 1, or None for continuous phases, not {bits}")
    step = phase_step_rad(bits)
    return phasor(step * jnp.round(jnp.angle(jax.lax.stop_gradient(reflection)) / step))


def quantization_loss_db(bits: int) -> float:
    """Mean power that a large surface loses by rounding: ``-20 log10(sinc(2^-bits))``.

    >>> [round(quantization_loss_db(bits), 3) for bits in (1, 2, 3, 4)]
    [3.922, 0.912, 0.224, 0.056]
    """
    half_step = phase_step_rad(bits) / 2
    return -20 * math.log10(math.sin(half_step) / half_step)


def random_reflection(key: PRNGKeyArray, shape: tuple[int, ...], bits: int | None = None) -> Array:
    """Unit-modulus coefficients with independent uniform phases."""
    reflection = phasor(jax.random.uniform(key, shape, maxval=2 * jnp.pi))
    return reflection if bits is None else quantize(reflection, bits)
