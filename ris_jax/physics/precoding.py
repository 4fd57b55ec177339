"""Precoders in closed form for a known effective channel, at transmit power 1 and noise 1.

`scale_to_unit_noise` brings physical channels to that form.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from ris_jax.physics.numerics import abs2, matmul, normalize
from ris_jax.physics.rates import split_powers

type Channel = Complex[Array, "users antennas"]
type Precoder = Complex[Array, "antennas users"]


def zero_forcing(h: Channel) -> Precoder:
    """Normalised columns of the pseudo-inverse, with equal power for each user.

    Where `h` has lost rank this is the least-squares solution, and interference remains.

    >>> h = jnp.array([[1.0, 1.0], [0.0, 1.0]])
    >>> bool(jnp.abs((h @ zero_forcing(h))[0, 1]) < 1e-6)
    True
    """
    return normalize(nulling_beams(h))


def nulling_beams(h: Channel) -> Precoder:
    """Zero forcing with power 1 for each user that has a path."""
    # Equal rows keep a weak user from being cut off as rounding noise.
    rows = normalize(h, axis=1)
    return normalize(jnp.where((h != 0).any(1), _inverse_directions(rows), 0), axis=0)


def _inverse_directions(rows: Channel) -> Precoder:
    """The pseudo-inverse of rows of norm 1 or 0, times a positive number."""
    if rows.shape != (2, 2):
        return jnp.linalg.pinv(rows)
    # The closed form costs a small part of a decomposition, and has the same cut-off.
    (a, b), (c, d) = rows
    determinant = a * d - b * c
    full_rank = abs2(determinant) > (40 * jnp.finfo(rows.dtype).eps) ** 2
    return jnp.where(full_rank, jnp.array([[d, -b], [-c, a]]) * determinant.conj(), rows.conj().T)


@jax.jit
def mmse_precoder(
    h: Channel, shares: Float[Array, " users"], regard: Float[Array, " users"] | None = None
) -> Precoder:
    """Normalised columns of ``Hᴴ (diag(q) H Hᴴ + I)⁻¹``, each given its share of the power.

    q is `regard`, how hard other beams avoid a user, and by default equals the shares. The optimal
    linear precoder has this form (Björnson et al. 2014).
    """
    rows = root(shares if regard is None else regard)[:, None] * h
    return normalize(regularized_inverse(rows), axis=0) * root(shares)


@jax.jit
def wmmse_step(h: Channel, precoder: Precoder, weights: Float[ArrayLike, " #users"]) -> Precoder:
    """One weighted-MMSE update (Christensen et al. 2008), which never lowers the sum rate.

    The update ends at full power, so its multiplier has a closed form and needs no search.
    """
    received = matmul(h, precoder)
    signal, interference = split_powers(received)
    disturbance = interference + 1
    # With receiver u and MSE weight w, a user's row is scaled by sqrt(weight·w)·conj(u).
    priority = jnp.sqrt(weights) * jnp.sqrt(1 + signal / disturbance)
    rows = priority * jnp.diagonal(received).conj() / (signal + disturbance)
    rows = normalize(rows)
    return normalize(regularized_inverse(rows[:, None] * h) * priority)


def root(power: Array) -> Array:
    """The square root, with a finite gradient at 0."""
    return jnp.where(power > 0, jnp.sqrt(jnp.where(power > 0, power, 1)), 0)


def regularized_inverse(h: Channel) -> Precoder:
    """``Hᴴ (H Hᴴ + I)⁻¹``, or with more users than antennas the cheaper ``(Hᴴ H + I)⁻¹ Hᴴ``."""
    if len(h) > h.shape[1]:
        return mmse_receivers(h.conj().T)[0].conj().T
    return mmse_receivers(h)[0]


@jax.jit
def mmse_receivers(h: Channel) -> tuple[Precoder, Complex[Array, "users users"]]:
    """``Hᴴ E`` and the errors' covariance ``E = (H Hᴴ + I)⁻¹``.

    They are ``Aᴴ B`` and ``Bᴴ B`` if ``[A, B]`` is ``[H, I]`` with orthonormal rows.
    That avoids ``H Hᴴ + I``, in which single precision loses the identity past 60 dB
    and a channel of low rank gives NaN. A library QR would run draw by draw on a GPU.
    """

    def add_row(basis: Array, numbered: tuple[Array, Array]) -> tuple[Array, None]:
        index, row = numbered
        # The second pass of Gram-Schmidt removes the rounding errors of the first.
        for _ in range(2):
            row -= matmul(jnp.sum(basis.conj() * row, 1), basis)
        return basis.at[index].set(row * jax.lax.rsqrt(abs2(row).sum())), None

    users, antennas = h.shape
    rows = jnp.hstack([h, jnp.eye(users, dtype=h.dtype)])
    basis, _ = jax.lax.scan(add_row, jnp.zeros_like(rows), (jnp.arange(users), rows))
    first, second = basis[:, :antennas], basis[:, antennas:]
    return matmul(first.conj().T, second), matmul(second.conj().T, second)
