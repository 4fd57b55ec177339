"""Array responses and beam codebooks."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from ris_jax.physics.numerics import computed_once, phasor


def steering(
    size: int, cosine: Float[ArrayLike, ""], spacing_wavelengths: Float[ArrayLike, ""] = 0.5
) -> Complex[Array, " size"]:
    """Response of a uniform line toward a direction cosine, with entries of modulus 1.

    ``a[i] = exp(-j·2π·spacing·(i - (size-1)/2)·cosine)``

    >>> jnp.angle(steering(3, 0.5), deg=True).round().astype(int).tolist()
    [90, 0, -90]
    """
    return grid_steering(size, 1, cosine, 0.0, spacing_wavelengths)


def grid_steering(
    columns: int,
    rows: int,
    across: Float[ArrayLike, ""],
    up: Float[ArrayLike, ""],
    spacing_wavelengths: Float[ArrayLike, ""] = 0.5,
) -> Complex[Array, " columns*rows"]:
    """``a(across) ⊗ a(up)``: the response of a plane toward two direction cosines.

    >>> jnp.angle(grid_steering(2, 2, 0.5, 0.0), deg=True).round().astype(int).tolist()
    [45, 45, -45, -45]
    """
    column, row = np.indices((columns, rows)).reshape(2, -1) - np.c_[[columns - 1, rows - 1]] / 2
    across, up = computed_once((across, up))
    spacings = jnp.asarray(column) * across + jnp.asarray(row) * up
    return computed_once(phasor(-2 * jnp.pi * spacing_wavelengths * spacings))


def planar_steering(
    columns: int, rows: int, azimuth_rad: Float[ArrayLike, ""], elevation_rad: Float[ArrayLike, ""]
) -> Complex[Array, " columns*rows"]:
    """Response of a half-wavelength plane: ``a(sin az · cos el) ⊗ a(sin el)``.

    >>> planar_steering(3, 2, 0.3, 0.1).shape
    (6,)
    """
    across = jnp.sin(azimuth_rad) * jnp.cos(elevation_rad)
    return grid_steering(columns, rows, across, jnp.sin(elevation_rad))


def beam_codebook(antennas: int, size: int, phases: int = 16) -> Complex[Array, "antennas size"]:
    """`size` unit-norm beams whose entries take `phases` phase values (Ge et al. 2020).

    ``C[n,q] = exp(j·2π/S · floor(n · mod(q + Q/2, Q) / (Q/S))) / sqrt(N)``

    >>> beam_codebook(3, 8).shape
    (3, 8)
    """
    # Doubling makes Q/2 whole for odd Q; floats would put the floor on the wrong side.
    twice_shifted = (2 * np.arange(size) + size) % (2 * size)
    level = np.outer(np.arange(antennas), twice_shifted) * phases // (2 * size) % phases
    return jnp.asarray(np.exp(2j * np.pi * level / phases) / np.sqrt(antennas))
