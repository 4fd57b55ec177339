"""The belief about a cascade after some probes, under a mixture of Gaussians.

Through each surface, a user's cascade is ``gain · signature ⊗ beam`` plus white scattering. The
signature is one of a set, and the gain and the direct link are Gaussian. Probes are whitened
against the direct link and the scattering, after which each adds one term to every likelihood.

Where users move, a frame's prior weights come from the frame before, and a gain's phase is unknown.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Int, PRNGKeyArray

from ris_jax.physics.numerics import abs2, largest_part, matmul, normalize, phasor

EXAMPLES = 12_288
"""Of users, in as many draws as that takes."""
BATCH, ROUNDS = 64, 12
LEAST = 1e-12
FAVOUR = 2.0

type Links = tuple[Complex[Array, "users antennas"], Array]
"""The direct link, and the cascade ``[surfaces, users, elements, antennas]``."""


class Mixture(NamedTuple):
    """The prior. Its signatures have entries of mean power 1."""

    beams: Complex[Array, "surfaces antennas"]
    signatures: Float[Array, "surfaces kinds parts"]
    """Real parts and then imaginary parts, whose products are several times faster."""
    log_weights: Float[Array, "surfaces #users kinds"]
    gain_means: Complex[Array, "surfaces 1 kinds"]
    gain_variances: Float[Array, "surfaces 1 kinds"]
    direct_variance: Float[Array, ""]
    scatter_variances: Float[Array, " surfaces"]
    """Of an element, along the beam."""
    off_beam: Float[Array, " surfaces"]
    """The share of that in each other direction."""


class Evidence(NamedTuple):
    """What the probes so far say."""

    matches: Float[Array, "2 surfaces users kinds"]
    energies: Float[Array, "surfaces #users kinds"]
    rows: Complex[Array, "probes #users paths"]
    answers: Complex[Array, "probes users antennas"]
    """Both whitened. A row is the direct link's factor, and then each element's."""
    usual_row: Complex[Array, "#users paths"]
    usual_answer: Complex[Array, "users antennas"]
    """What the probes have in common, which cannot be told from a direct link."""
    sent: Int[Array, ""]
    carried: Float[Array, "surfaces users kinds"] | None = None
    """Where users move, the log weights before this frame's probes."""
    frame: Int[Array, ""] | None = None


class Belief(NamedTuple):
    """The posterior, apart from the scattering."""

    weights: Float[Array, "surfaces users kinds"]
    means: Complex[Array, "surfaces users elements"]
    """Of ``gain · signature``."""
    powers: Float[Array, "surfaces users"]
    """The mean of ``|gain|²``."""
    direct: Complex[Array, "users antennas"]


def no_evidence(
    mixture: Mixture, probes: int, users: int, views: int, moving: bool = False
) -> Evidence:
    """Room for so many probes, in each of which the users see `views` sets of coefficients."""
    (surfaces, kinds, parts), antennas = mixture.signatures.shape, mixture.beams.shape[1]
    row, answer = (views, 1 + surfaces * parts // 2), (users, antennas)
    return Evidence(
        jnp.zeros((2, surfaces, users, kinds)),
        jnp.zeros((surfaces, views, kinds)),
        jnp.zeros((probes, *row), complex),
        jnp.zeros((probes, *answer), complex),
        jnp.zeros(row, complex),
        jnp.zeros(answer, complex),
        jnp.zeros((), int),
        jnp.broadcast_to(mixture.log_weights, (surfaces, users, kinds)) if moving else None,
        jnp.zeros((), int) if moving else None,
    )


def next_frame(
    evidence: Evidence, weights: Array, transitions: Float[Array, "surfaces kinds kinds"]
) -> Evidence:
    """No probes yet, and as the prior a belief's `weights` after one step of a Markov chain."""
    assert evidence.frame is not None
    carried = jnp.log(matmul(weights, transitions) + LEAST)
    blank = jax.tree.map(jnp.zeros_like, evidence)
    return blank._replace(carried=carried, frame=evidence.frame + 1)


def probe_row(coefficients: Complex[Array, "surfaces views elements"]) -> Array:
    """``[views, paths]``: 1 for the direct link, and then each element's coefficient."""
    flat = jax.lax.collapse(coefficients.swapaxes(0, 1), 1)
    return jnp.concatenate([jnp.ones_like(flat[:, :1]), flat], 1)


def hear(
    mixture: Mixture, evidence: Evidence, coefficients: Array, answer: Array, noise: ArrayLike
) -> Evidence:
    """With one more `answer`, each entry of which has the variance `noise`."""
    row, elements = probe_row(coefficients), coefficients.shape[-1]
    scatter = jnp.repeat(mixture.scatter_variances, elements)
    variances = jnp.concatenate([mixture.direct_variance[None], scatter])
    shared = jnp.sum(evidence.rows.conj() * (variances * row), -1, keepdims=True)
    total = jnp.sum(variances * abs2(row), -1, keepdims=True)
    # The floor keeps rounding from passing for news at a high SNR.
    scale = jax.lax.rsqrt(jnp.maximum(total - abs2(shared).sum(0), 1e-5 * total) + noise)
    row = (row - jnp.sum(shared * evidence.rows, 0)) * scale
    answer = (answer - jnp.sum(shared * evidence.answers, 0)) * scale

    through = _by_surface(row, len(coefficients))
    both = jnp.concatenate([parts_of(through.conj()), parts_of(1j * through.conj())], 1)
    real, imaginary = jnp.split(matmul(both, mixture.signatures.mT), 2, 1)
    heard = along(mixture.beams, answer)[..., None]
    match = heard.real * real + heard.imag * imaginary, heard.imag * real - heard.real * imaginary
    direct_gain = mixture.direct_variance * row[:, :1].conj()
    return evidence._replace(
        matches=evidence.matches + jnp.stack(match),
        energies=evidence.energies + real**2 + imaginary**2,
        rows=evidence.rows.at[evidence.sent].set(row),
        answers=evidence.answers.at[evidence.sent].set(answer),
        usual_row=evidence.usual_row + direct_gain * row,
        usual_answer=evidence.usual_answer + direct_gain * answer,
        sent=evidence.sent + 1,
    )


def believe(mixture: Mixture, evidence: Evidence, trust: ArrayLike = 1.0) -> Belief:
    """The posterior, with the likelihood raised to the power `trust`."""
    prior = mixture.log_weights if evidence.carried is None else evidence.carried
    fitted = _known_phase if evidence.carried is None else _any_phase
    precision = 1 / mixture.gain_variances
    spread = 1 / (evidence.energies + precision)
    fit, real, imaginary, powers = fitted(mixture.gain_means, precision, spread, evidence)
    weights = jax.nn.softmax(prior + trust * (fit + jnp.log(spread * precision)))
    means = _combined(mixture.signatures, weights * real, weights * imaginary)
    direct = evidence.usual_answer - _predicted(mixture, means, evidence.usual_row)
    return Belief(weights, means, jnp.sum(weights * powers, -1), direct)


def _known_phase(
    mean: Array, precision: Array, spread: Array, evidence: Evidence
) -> tuple[Array, ...]:
    """Each kind's log likelihood, the two parts of its gain, and that gain's power."""
    real, imaginary = evidence.matches
    # Around the prior's mean, or a narrow prior would leave the likelihood to rounding.
    first, second = real - evidence.energies * mean.real, imaginary - evidence.energies * mean.imag
    fit = mean.real * (real + first) + mean.imag * (imaginary + second)
    fit += (first**2 + second**2) * spread
    real, imaginary = mean.real + first * spread, mean.imag + second * spread
    return fit, real, imaginary, real**2 + imaginary**2


def _any_phase(
    mean: Array, precision: Array, spread: Array, evidence: Evidence
) -> tuple[Array, ...]:
    """Likewise, averaged over a uniform phase of the prior's mean."""
    (real, imaginary), size = evidence.matches, jnp.abs(mean)
    match, pull = real**2 + imaginary**2, spread * precision * size
    log_average, shrink = phase_average(4 * pull**2 * match)
    fit = spread * match - size * pull * evidence.energies + log_average
    scale = spread + 2 * pull**2 * shrink
    powers = pull**2 + spread * match * (2 * scale - spread)
    return fit, scale * real, scale * imaginary, powers


def phase_average(squared: Array) -> tuple[Array, Array]:
    """Nearly ``log I0(x)`` less a constant, and ``I1(x) / (x · I0(x))``, from x² (Amos 1974)."""
    root = jnp.sqrt(squared + 2.25)
    return root - jnp.log(0.5 + root) / 2, 1 / (0.5 + root)


def mean_cascade(mixture: Mixture, evidence: Evidence, belief: Belief) -> Array:
    """The posterior mean ``[surfaces, users, elements, antennas]``, with the scattering."""
    rest = evidence.answers - jax.vmap(_predicted, (None, None, 0))(
        mixture, belief.means, evidence.rows
    )
    beams, off_beam = mixture.beams[:, None, None], mixture.off_beam[:, None, None, None]
    rest = rest.swapaxes(0, 1)
    on_beam = jnp.sum(rest * beams.conj(), -1, keepdims=True) * beams
    rest = mixture.scatter_variances[:, None, None, None] * (on_beam + off_beam * (rest - on_beam))
    rows = jax.vmap(_by_surface, (0, None), -1)(evidence.rows.conj(), len(beams))
    return belief.means[..., None] * beams + matmul(rows, rest)


def doubt(
    key: PRNGKeyArray, mixture: Mixture, sizes: Float[Array, "surfaces views kinds"]
) -> Array:
    """The conjugated signatures at these sizes and random phases.

    With the roots of a belief's weights as sizes, a probe of this shape lights all that is likely,
    each part in its own way.
    """
    phases = phasor(-2 * jnp.pi * jax.random.uniform(key, sizes.shape[-1:]))
    return _combined(mixture.signatures, sizes * phases.real, sizes * phases.imag).conj()


def likeness(mixture: Mixture) -> Float[Array, "surfaces kinds kinds"]:
    """The squared correlation of each two signatures, from 0 to 1."""
    signatures = normalize(whole_of(mixture.signatures), -1)
    return abs2(matmul(signatures, signatures.conj().mT))


def fit_mixture(
    key: PRNGKeyArray, example: Callable[[PRNGKeyArray], Links], kinds: int, moving: bool = False
) -> tuple[Mixture, Float[Array, ""]]:
    """A mixture for all users alike, and its unit: an element's root mean square along the beam.

    Signatures come from k-means that ignores a common gain and phase.
    """
    users = len(jax.eval_shape(example, key)[0])
    keys = jax.random.split(key, 4 * BATCH * -(-EXAMPLES // (4 * BATCH * users)))

    def moments(key: PRNGKeyArray) -> tuple[Array, Array]:
        direct, cascaded = example(key)
        rows = jax.lax.collapse(cascaded, 1, 3)
        return abs2(direct).mean(), matmul(rows.mT, rows.conj()) / rows.shape[1]

    direct, covariances = jax.lax.map(moments, keys[: len(keys) // 4], batch_size=BATCH)
    covariances = covariances.mean(0)
    scale = largest_part(covariances)
    values, vectors = jnp.linalg.eigh(covariances * (1 / scale))
    beams, power = vectors[..., -1], jnp.maximum(values[:, -1].mean(), LEAST)
    unit = jnp.sqrt(power * scale)

    def along_beams(key: PRNGKeyArray) -> Array:
        return jnp.sum(example(key)[1] * beams.conj()[:, None, None], -1) * (1 / unit)

    examples = jax.lax.collapse(
        jax.lax.map(along_beams, keys, batch_size=BATCH).swapaxes(0, 1), 1, 3
    )
    signatures, weights, means, variances, scatter = jax.lax.map(
        lambda one: _cluster(one, kinds, moving), examples
    )
    others = values[:, :-1].sum(1) / (max(beams.shape[1] - 1, 1) * power)
    off_beam = jnp.clip(others / scatter, 0, 1)
    direct = direct.mean() / unit**2 + LEAST
    return Mixture(beams, signatures, weights, means, variances, direct, scatter, off_beam), unit


def along(beams: Complex[Array, "surfaces antennas"], h: Array) -> Array:
    """``[surfaces, users]``: the part of each row of `h` along each beam."""
    return jnp.sum(h * beams.conj()[:, None], -1)


def parts_of(z: Array) -> Array:
    """Real and then imaginary parts, along the last axis."""
    return jnp.concatenate([z.real, z.imag], -1)


def whole_of(parts: Array) -> Array:
    """The inverse of `parts_of`."""
    return jax.lax.complex(*jnp.split(parts, 2, -1))


def _combined(signatures: Array, real: Array, imaginary: Array) -> Array:
    """Their sums with these complex weights."""
    first, second = jnp.split(matmul(jnp.concatenate([real, imaginary], 1), signatures), 2, 1)
    return whole_of(first) + 1j * whole_of(second)


def _by_surface(row: Array, surfaces: int) -> Array:
    return row[:, 1:].reshape(len(row), surfaces, -1).swapaxes(0, 1)


def _predicted(mixture: Mixture, means: Array, row: Array) -> Array:
    gains = jnp.sum(means * _by_surface(row, len(means)), -1)
    return matmul(gains.T, mixture.beams)


def _cluster(
    examples: Complex[Array, "count elements"], kinds: int, moving: bool
) -> tuple[Array, ...]:
    """One surface's signatures, log weights, gains' means and variances, and what they leave."""
    count, elements = examples.shape

    def nearest(signatures: Array) -> tuple[Array, Array]:
        gains = matmul(examples, signatures.conj().T)
        kind = abs2(gains).argmax(1)
        return kind, gains[jnp.arange(count), kind]

    def improve(_: int, signatures: Array) -> Array:
        kind, gain = nearest(signatures)
        return normalize((LEAST * signatures).at[kind].add(gain.conj()[:, None] * examples), 1)

    seeds = examples[:kinds]
    if moving:
        # Strong users are the ones served, and being near, they also cross directions fastest.
        luck = jax.random.gumbel(jax.random.key(0), (count,))
        seeds = examples[jax.lax.top_k(FAVOUR * jnp.log(abs2(examples).sum(1)) + luck, kinds)[1]]
    signatures = jax.lax.fori_loop(0, ROUNDS, improve, normalize(seeds, 1))
    kind, gain = nearest(signatures)
    gain = (jnp.abs(gain) + 0j if moving else gain) / elements**0.5
    members = jnp.bincount(kind, length=kinds) + 1e-3
    means = jax.ops.segment_sum(gain, kind, kinds) / members
    variances = jax.ops.segment_sum(abs2(gain - means[kind]), kind, kinds) / members
    # A file's few draws are their own signatures, and leave nothing: unseen ones will.
    scatter = jnp.maximum(abs2(examples).mean() - abs2(gain).mean(), 0.02)
    return (
        parts_of(signatures) * elements**0.5,
        jnp.log(members / count)[None],
        means[None],
        variances[None] + 1e-3,
        scatter,
    )
