"""Pointing each surface at users, from the channel matrices alone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from ris_jax.objectives import Objective, SumRate
from ris_jax.physics import Channels, abs2, matmul, normalize, unit_modulus
from ris_jax.solvers.ascent import Stopping, keep_better
from ris_jax.solvers.precoders import first_precoder, precoded
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design, Surface
from ris_jax.surfaces.base import Setting

POWER_ITERATIONS = 2
GOLDEN_RATIO = (1 + 5**0.5) / 2
ALL_ASSIGNMENTS_UP_TO = 256
RANKING_ROUNDS = 5
STRONGEST = 3


class Matches(NamedTuple):
    """How each surface would serve each user on its own."""

    beams: Complex[Array, "surfaces antennas"]
    """The dominant right singular vector of each ``bs_ris[g]``, or of all of a cascade's rows."""
    profiles: Complex[Array, "surfaces users elements"]
    """The phases that add that beam up coherently at the user."""
    amplitudes: Float[Array, "surfaces users"]
    """What the user then receives through that surface."""
    gains: Float[Array, "surfaces users"]
    """The user's SNR at full power from that surface and the direct link together."""
    leaks: Complex[Array, "surfaces users users"]
    """``leaks[g,a,b]`` reaches user b through surface g while that points at user a."""

    @property
    def spill(self) -> Float[Array, "surfaces users users"]:
        """The power of `leaks` as a share, from 0 to 1, of what b would get if it were served."""
        return abs2(self.leaks / jnp.maximum(self.amplitudes[:, None], 1e-15))


@jax.jit
def match(problem: Problem) -> Matches:
    """With ``c = ris_user[g,k] * (bs_ris[g] @ v_g)``: profile ``conj(c)/|c|``, amplitude ``Σ|c|``.

    Each profile is then rotated to add in phase to the direct link and the stronger surfaces.
    """
    channels = problem.channels
    if isinstance(channels, Channels):
        beams = jax.vmap(_dominant_beam)(channels.bs_ris)
        cascade = channels.ris_user * jax.vmap(matmul)(channels.bs_ris, beams)[:, None]
    else:
        beams = jax.vmap(_dominant_beam)(jax.lax.collapse(channels.cascaded, 1, 3))
        cascade = jax.vmap(matmul)(channels.cascaded, beams)
    profiles = unit_modulus(cascade).conj()
    amplitudes = jnp.real(cascade * profiles).sum(-1)

    def line_up(rows: Array, surface: tuple[Array, Array]) -> tuple[Array, Array]:
        beam, amplitude = surface
        turn = unit_modulus(matmul(rows, beam))
        return rows + jnp.outer(turn * amplitude, beam.conj()), turn

    order = jnp.argsort(-amplitudes.sum(1))
    start = channels.direct.astype(cascade.dtype)
    turns = jax.lax.scan(line_up, start, (beams[order], amplitudes[order]))[1][jnp.argsort(order)]
    along = jnp.abs(jnp.sum(beams[:, None] * channels.direct, -1))
    gains = abs2(channels.direct).sum(1) + amplitudes * (amplitudes + 2 * along)
    profiles *= turns[..., None]
    return Matches(beams, profiles, amplitudes, gains, matmul(profiles, cascade.swapaxes(1, 2)))


def sharing_gains(problem: Problem, matches: Matches) -> Float[Array, "surfaces users users"]:
    """What a second user b adds to the rate, in nats, while surface g alone points at user a.

    The two get half the power each and MMSE beams, and the surface counts by its dominant beam.
    A loss counts as 0, so without a direct link there is next to nothing to gain.
    """
    direct, leaks = problem.channels.direct, matches.leaks
    weights = jnp.broadcast_to(problem.weights, len(direct))
    along = jnp.sum(matches.beams[:, None] * direct, -1)
    # Each user's channel is its part along the beam, and the rest of its direct link.
    rest = direct - along[..., None] * matches.beams[:, None].conj()
    rests = matmul(rest, rest.conj().swapaxes(1, 2))
    rest_power, on_beam = jnp.real(jnp.diagonal(rests, 0, 1, 2)), along[:, None] + leaks
    own = jnp.diagonal(on_beam, 0, 1, 2)[..., None]
    first, second = abs2(own) + rest_power[..., None], abs2(on_beam) + rest_power[:, None]
    shared = abs2(own * on_beam.conj() + rests)
    rate_a = jnp.log1p(jnp.maximum(first - shared / (2 + second), 0) / 2)
    rate_b = jnp.log1p(jnp.maximum(second - shared / (2 + first), 0) / 2)
    gain = weights[:, None] * (rate_a - jnp.log1p(first)) + weights * rate_b
    return jnp.maximum(gain, 0) * (1 - jnp.eye(len(direct)))


def mix(problem: Problem, matches: Matches, shares: Float[Array, "surfaces users"]) -> Setting:
    """Raw numbers for the surface, from ``shares[g,k] · profiles[g,k]`` for each user."""
    surface, channels = problem.mounted, problem.channels
    raw = surface.aim(channels, matches.beams, shares[..., None] * matches.profiles)
    # Until the precoder is known, the streams take the surfaces' beams in turn.
    stand_in = matches.beams[np.arange(len(channels.direct)) % len(matches.beams)]
    return surface.scaled_up(channels, normalize(stand_in.T), raw)


def strongest_user(problem: Problem) -> Design:
    """All surfaces and all power to one user: the best of the few who are strongest."""
    problem, written_out = problem.reduced()
    matches = match(problem)
    worth = problem.priorities * jnp.log1p(jnp.sqrt(matches.gains).sum(0) ** 2)

    def serving(user: Array) -> Design:
        alone = jax.nn.one_hot(user, len(worth))
        raw = mix(problem, matches, jnp.tile(alone, (len(matches.beams), 1)))
        return problem.completed(raw, lambda h: normalize(h.conj().T * alone))

    designs = jax.vmap(serving)(jnp.argsort(-worth)[:STRONGEST])
    best = jax.vmap(problem.merit)(designs).argmax()
    return written_out(jax.tree.map(lambda leaf: leaf[best], designs))


def overlaps(rows: Complex[Array, "*batch rows size"]) -> Float[Array, "*batch rows rows"]:
    """``|⟨a, b⟩|²`` for each pair of rows."""
    return abs2(matmul(rows, rows.conj().swapaxes(-1, -2)))


def can_match(surface: Surface, objective: Objective) -> bool:
    """Whether pointing a surface at one user, with WMMSE, is a way to solve such problems."""
    plain_sum_rate = type(objective).value is SumRate.value and objective.smooth
    return plain_sum_rate and not surface.binds_precoder


@jax.jit
def matched(problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """Each surface points at one user: the best assignment, or a greedy one if there are many."""
    problem, written_out = problem.reduced()
    matches = match(problem)
    surfaces, users = matches.amplitudes.shape

    tries_all = users**surfaces <= ALL_ASSIGNMENTS_UP_TO
    tries = users**surfaces if tries_all else users * surfaces

    # The turn after the last try solves the best in full, so the precoder is compiled once.
    def turn(number: Array, last: tuple[tuple[Array, Array], Design]) -> tuple[tuple, Design]:
        (_, leader), ranking = (best := last[0]), number < tries
        if tries_all:
            tried = jnp.stack(jnp.unravel_index(number, (users,) * surfaces))
        else:
            tried = jnp.where(jnp.arange(surfaces) == number // users, number % users, leader)
        tried = jnp.where(ranking, tried, leader)
        start = problem.completed(
            mix(problem, matches, jax.nn.one_hot(tried, users)), first_precoder
        )
        rounds = jnp.where(ranking, RANKING_ROUNDS, stopping.rounds)
        design = precoded(problem, start, Stopping(rounds, stopping.tolerance))
        return keep_better((problem.merit(design), tried), best), design

    strongest = jnp.argmax(problem.weights * jnp.log1p(matches.gains), 1)
    off = jnp.zeros(problem.surface.shape(*problem.surface_shape), matches.profiles.dtype)
    first = (jnp.nan * matches.gains.sum(), strongest), Design(problem.spread_precoder, off)
    return written_out(jax.lax.fori_loop(0, tries + 1, turn, first)[1])


def _dominant_beam(bs_ris: Complex[Array, "elements antennas"]) -> Array:
    # A chirp reaches into every direction; a plain start would miss some arrays' beams entirely.
    chirp = np.exp(1j * np.pi * GOLDEN_RATIO * np.arange(bs_ris.shape[1]) ** 2)
    beam = jnp.asarray(chirp, jnp.result_type(bs_ris, 1j))
    for _ in range(POWER_ITERATIONS):
        incident = normalize(matmul(bs_ris, beam))
        beam = normalize(matmul(incident.conj(), bs_ris).conj())
    return beam
