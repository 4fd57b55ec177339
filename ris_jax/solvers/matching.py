"""Pointing each surface at users, from the channel matrices alone."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from ris_jax.physics import Channels, abs2, effective_channel, matmul, normalize, unit_modulus
from ris_jax.solvers.ascent import Stopping
from ris_jax.solvers.precoders import wmmse
from ris_jax.solvers.problem import Design, Problem

POWER_ITERATIONS = 2
ALL_ASSIGNMENTS_UP_TO = 256
RANKING_ROUNDS = 5


class Matches(NamedTuple):
    """How each surface would serve each user on its own."""

    beams: Complex[Array, "surfaces antennas"]
    """The dominant right singular vector of each ``bs_ris[g]``."""
    profiles: Complex[Array, "surfaces users elements"]
    """The phases that add that beam up coherently at the user."""
    amplitudes: Float[Array, "surfaces users"]
    """What the user then receives through that surface."""
    gains: Float[Array, "surfaces users"]
    """The user's SNR at full power from that surface and the direct link together."""


def match(channels: Channels) -> Matches:
    """With ``c = ris_user[g,k] * (bs_ris[g] @ v_g)``: profile ``conj(c)/|c|``, amplitude ``Σ|c|``.

    Each profile is then rotated to add in phase to the direct link and the surfaces before it.
    """
    beams = jax.vmap(_dominant_beam)(channels.bs_ris)
    cascade = channels.ris_user * jax.vmap(matmul)(channels.bs_ris, beams)[:, None]
    profiles = unit_modulus(cascade).conj()
    amplitudes = jnp.real(cascade * profiles).sum(-1)

    def line_up(rows: Array, surface: tuple[Array, Array]) -> tuple[Array, Array]:
        beam, amplitude = surface
        turn = unit_modulus(matmul(rows, beam))
        return rows + jnp.outer(turn * amplitude, beam.conj()), turn

    _, turns = jax.lax.scan(line_up, channels.direct.astype(cascade.dtype), (beams, amplitudes))
    along = jnp.abs(jnp.sum(beams[:, None] * channels.direct, -1))
    gains = abs2(channels.direct).sum(1) + amplitudes * (amplitudes + 2 * along)
    return Matches(beams, profiles * turns[..., None], amplitudes, gains)


def mix(problem: Problem, matches: Matches, shares: Float[Array, "surfaces users"]) -> Array:
    """The reflection with the phases of ``Σ_k shares[g,k] · profiles[g,k]``."""
    return problem.hardware.realize(jnp.sum(shares[..., None] * matches.profiles, 1))


def overlaps(rows: Complex[Array, "*batch rows size"]) -> Float[Array, "*batch rows rows"]:
    """``|⟨a, b⟩|²`` for each pair of rows."""
    return abs2(matmul(rows, rows.conj().swapaxes(-1, -2)))


def matched(problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """Each surface points at one user: the best assignment, or a greedy one if there are many."""
    matches = match(problem.channels)
    surfaces, users = matches.amplitudes.shape

    def design_for(assignment: Array, stopping: Stopping) -> Design:
        reflection = mix(problem, matches, jax.nn.one_hot(assignment, users, dtype=int))
        h = effective_channel(problem.channels, reflection)
        return Design(wmmse(h, problem.weights, stopping), reflection)

    def best_of(assignments: Array) -> Array:
        brief = Stopping(RANKING_ROUNDS, stopping.tolerance)
        rates = jax.lax.map(lambda one: problem.rate(design_for(one, brief)), assignments)
        return assignments[rates.argmax()]

    def reassign(surface: Array, assignment: Array) -> Array:
        return best_of(jnp.tile(assignment, (users, 1)).at[:, surface].set(jnp.arange(users)))

    if users**surfaces <= ALL_ASSIGNMENTS_UP_TO:
        best = best_of(jnp.array(list(itertools.product(range(users), repeat=surfaces))))
    else:
        strongest = jnp.argmax(problem.weights * jnp.log1p(matches.gains), 1)
        best = jax.lax.fori_loop(0, surfaces, reassign, strongest)
    return design_for(best, stopping)


def _dominant_beam(bs_ris: Complex[Array, "elements antennas"]) -> Array:
    # The strongest row is never orthogonal to every row, as a fixed start could be.
    beam = normalize(bs_ris[abs2(bs_ris).sum(1).argmax()].conj())
    for _ in range(POWER_ITERATIONS):
        beam = normalize(matmul(matmul(bs_ris, beam).conj(), bs_ris).conj())
    return beam
