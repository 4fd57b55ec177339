"""Linear estimates of the cascade from fixed probes, and a filter that chooses its probes."""

from collections.abc import Callable
from typing import Any, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.fields import InputError
from ris_jax.physics import Cascade, matmul, mixtures
from ris_jax.physics.mixtures import Evidence
from ris_jax.physics.numerics import largest_part
from ris_jax.solvers.listening import Heard, Listener, Sounding, stacked
from ris_jax.surfaces.base import Setting

MAX_PATHS = 4096
"""Of a user's elements, and of the entries of its answers: each makes a square matrix."""
BATCH, BATCHES = 128, 32
OPENING = 2
"""Designed probes before a filter follows its posterior. It leaves that at least one."""

type Draws = Callable[[PRNGKeyArray], Cascade]


def check_estimable(elements: int, answers: int) -> None:
    """Refuse sizes past `MAX_PATHS`."""
    if max(elements, answers) > MAX_PATHS:
        raise InputError(
            f"methods: the estimators are limited to {MAX_PATHS} elements and as many "
            f"probes times antennas, not {elements} and {answers}; name other methods"
        )


class Blind(Listener):
    """Never listens, and designs for the mean channel."""

    @override
    def learn(self, key: PRNGKeyArray, draw: Draws) -> Array:
        return _mean(key, draw, lambda paths: paths.mean(0))

    @override
    def estimate(self, heard: Heard) -> Cascade:
        return self.sounding.unstacked(self.prior)


class Lmmse(Listener):
    """Linear across the probes, as in Jiang, Cheng and Yu (2021). It serves any probing rule."""

    @override
    def learn(self, key: PRNGKeyArray, draw: Draws) -> tuple[Array, Array]:
        """Each user's mean, and the covariance of its paths at one antenna."""
        mean = _mean(key, draw, lambda paths: paths.mean(0))

        def covariance(paths: Array) -> Array:
            columns = jax.lax.collapse(jnp.moveaxis(paths - mean, 0, -1), 2)
            return matmul(columns, columns.conj().mT) / columns.shape[-1]

        return mean, _mean(key, draw, covariance)

    @override
    def estimate(self, heard: Heard) -> Cascade:
        (mean, covariance), rows = self.prior, self.sounding.rows(heard.reflections)
        cross = matmul(covariance, rows.conj().mT)
        surprise = heard.answers.swapaxes(0, 1) - matmul(rows, mean)
        weights = _solve(matmul(rows, cross), self.sounding.noise, surprise)
        return self.sounding.unstacked(mean + matmul(cross, weights))


class DesignedLmmse(Listener):
    """Probes along the cascade's leading directions, and estimates across antennas too."""

    @override
    def learn(self, key: PRNGKeyArray, draw: Draws) -> tuple[Array, Array, Array]:
        """The probes, each user's mean, and the matrix from its answers to its paths."""
        mean, sounding = _mean(key, draw, lambda paths: paths.mean(0)), self.sounding

        def covariance(paths: Array) -> Array:
            rows = jax.lax.collapse((paths - mean)[:, :, 1:].mT, 0, 3)
            return matmul(rows.T, rows.conj()) / len(rows)

        probes = leading_probes(sounding, _mean(key, draw, covariance))
        rows = sounding.rows(jax.vmap(sounding.realised)(probes))

        def moments(paths: Array) -> Array:
            centred = jnp.moveaxis(paths - mean, 0, -1)
            answers = matmul(rows, jax.lax.collapse(centred, 2))
            answers = answers.reshape(len(mean), -1, len(paths))
            return matmul(answers, jax.lax.collapse(centred, 1, 3).conj().mT) / len(paths)

        cross = _mean(key, draw, moments, 4 * BATCHES)
        among = matmul(rows.conj()[:, None], cross.reshape(*cross.shape[:2], *mean.shape[1:]))
        return probes, mean, _solve(jax.lax.collapse(among, 2), sounding.noise, cross).conj()

    @override
    def probe(self, key: PRNGKeyArray, heard: Heard) -> Setting:
        return self.prior[0][heard.sent]

    @override
    def estimate(self, heard: Heard) -> Cascade:
        _, mean, gains = self.prior
        expected = matmul(self.sounding.rows(heard.reflections), mean)
        surprise = (heard.answers.swapaxes(0, 1) - expected).reshape(len(mean), 1, -1)
        return self.sounding.unstacked(mean + matmul(surprise, gains).reshape(mean.shape))


def leading_probes(sounding: Sounding, covariance: Array) -> Array:
    """The conjugated leading eigenvectors of the elements' covariance, as raw settings."""
    vectors = jnp.linalg.eigh(covariance * (1 / largest_part(covariance)))[1].T[::-1].conj()
    number = jnp.arange(sounding.probes)
    # Opposite signs tell a repeated probe from the direct link.
    vectors = vectors[number % len(vectors)] * (1 - 2 * (number[:, None] // len(vectors) % 2))
    surfaces, elements = sounding.problem.surface_shape
    return jax.vmap(sounding.aimed)(vectors.reshape(-1, surfaces, 1, elements))


def _mean(
    key: PRNGKeyArray, draw: Draws, statistic: Callable[[Array], Array], batches: int = BATCHES
) -> Array:
    """Of a statistic of ``[draws, users, paths, antennas]``, a batch at a time."""

    def one(number: Any) -> Array:
        keys = jax.random.split(jax.random.fold_in(key, number), BATCH)
        return statistic(jax.vmap(lambda key: stacked(draw(key)))(keys)) / batches

    zeros = jnp.zeros_like(jax.eval_shape(one, 0))
    return jax.lax.fori_loop(0, batches, lambda number, total: total + one(number), zeros)


def _solve(covariance: Array, noise: Array, right: Array) -> Array:
    """``(covariance + noise·I)⁻¹ right``, with at least as much noise as rounding makes."""
    floor = 1e-5 * jnp.abs(covariance).max((-2, -1), keepdims=True)
    return jnp.linalg.solve(covariance + (noise + floor) * jnp.eye(covariance.shape[-1]), right)


class MixtureFilter(Listener):
    """Keeps the posterior of a given `Mixture`, and probes where the best user may be.

    Its `prior` is the mixture and some probes for the start.
    """

    @override
    def start(self) -> Evidence:
        sounding, moving = self.sounding, self.sounding.frame_rounds is not None
        users = len(sounding.problem.channels.direct)
        return mixtures.no_evidence(self.prior[0], sounding.probes, users, sounding.views, moving)

    @override
    def probe(self, key: PRNGKeyArray, heard: Evidence) -> Setting:
        (mixture, probes), sounding = self.prior, self.sounding
        belief = mixtures.believe(mixture, heard)
        best = (sounding.problem.priorities * belief.powers).argmax(1)
        chosen = jax.nn.one_hot(best, belief.powers.shape[1])[..., None]
        wanted = mixtures.doubt(key, mixture, chosen * jnp.sqrt(belief.weights))
        opening = heard.sent < min(OPENING, max(sounding.probes - 1, 1))
        return jnp.where(opening, probes[heard.sent], sounding.aimed(wanted))

    @override
    def hear(self, heard: Evidence, reflection: Setting, answer: Array) -> Evidence:
        coefficients = self.sounding.coefficients(reflection)
        return mixtures.hear(self.prior[0], heard, coefficients, answer, self.sounding.noise)

    @override
    def estimate(self, heard: Evidence) -> Cascade:
        belief = mixtures.believe(self.prior[0], heard)
        return Cascade(belief.direct, mixtures.mean_cascade(self.prior[0], heard, belief))
