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


def grid_offsets(columns: int, rows: int) -> np.ndarray:
    """Each element's column and row, counted from the centre. The row runs fastest."""
    return np.indices((columns, rows)).reshape(2, -1) - np.c_[[columns - 1, rows - 1]] / 2


def spherical_response(
    near: Float[Array, "first 3"], far: Float[Array, "second 3"], toward: Float[Array, " 3"]
) -> Complex[Array, "first second"]:
    """``exp(j·2π·(distance - |toward|))`` for each pair of elements of two arrays, at any range.

    Elements are given from their array's centre, and `toward` leads from the near centre to the
    far one, all in wavelengths. Far away it becomes the product of the two steering vectors.

    >>> ends = jnp.array([[0.0, 0, 0], [3.0, 0, 0]])
    >>> response = spherical_response(ends / 4, jnp.zeros((1, 3)), jnp.array([0, 1.0, 0]))
    >>> jnp.angle(response[:, 0], deg=True).round().astype(int).tolist()
    [0, 90]
    """
    apart = far - near[:, None]
    # The difference of the squares, as that of two long distances would be mostly rounding.
    squares = jnp.sum(apart * (apart + 2 * toward), -1)
    distances = jnp.linalg.norm(apart + toward, axis=-1) + jnp.linalg.norm(toward)
    return computed_once(phasor(2 * jnp.pi * squares / jnp.where(distances > 0, distances, 1)))


def grid_steering(
    columns: int,
    rows: int,
    across: Float[ArrayLike, ""],
    up: Float[ArrayLike, ""],
    spacing_wavelengths: Float[ArrayLike, ""] = 0.5,
) -> Complex[Array, " {columns}*{rows}"]:
    """``a(across) ⊗ a(up)``: the response of a plane toward two direction cosines.

    >>> jnp.angle(grid_steering(2, 2, 0.5, 0.0), deg=True).round().astype(int).tolist()
    [45, 45, -45, -45]
    """
    column, row = grid_offsets(columns, rows)
    across, up = computed_once((across, up))
    spacings = jnp.asarray(column) * across + jnp.asarray(row) * up
    return computed_once(phasor(-2 * jnp.pi * spacing_wavelengths * spacings))


def planar_steering(
    columns: int, rows: int, azimuth_rad: Float[ArrayLike, ""], elevation_rad: Float[ArrayLike, ""]
) -> Complex[Array, " {columns}*{rows}"]:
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
