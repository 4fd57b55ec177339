"""Filters that carry their estimate of the cascade from frame to frame."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Int, PRNGKeyArray

from ris_jax.physics import Cascade, abs2, complex_normal, matmul, mixtures, normalize
from ris_jax.physics.mixtures import Evidence
from ris_jax.solvers.estimators import Draws, MixtureFilter
from ris_jax.solvers.listening import Listener, Options, stacked
from ris_jax.surfaces import Design
from ris_jax.surfaces.base import Setting

DIRECTIONS, EXAMPLES = 40, 1536
"""The size of a linear filter's state, and the users from whom it learns that basis."""
JUMPS = 1e-4


class Estimate(NamedTuple):
    """A user's state is ``turn · predicted + measured``, where the turn is a phase to be found."""

    predicted: Complex[Array, "users directions"]
    measured: Complex[Array, "users directions"]
    agreement: Complex[Array, " users"]
    """Of this frame's answers with the prediction. Its phase is the likeliest turn."""
    covariance: Complex[Array, "#users directions directions"]
    held: Setting
    sent: Int[Array, ""]

    @property
    def mean(self) -> Array:
        """Averaged over the turn."""
        _, shrink = mixtures.phase_average(4 * abs2(self.agreement))
        return (2 * shrink * self.agreement)[:, None] * self.predicted + self.measured


class Kalman(Listener):
    """A Kalman filter on the cascade's leading directions, across elements and antennas.

    Motion turns a user's whole channel by an unknown phase, which would leave the plain filter
    nothing to remember. So each frame's turn is estimated too. The first probe may repeat the last
    design, and the others go where the estimate is least sure.
    """

    options: ClassVar[Options] = {
        "probes": (1, 2, 3, 4, 6, 8, 10, 12, 15),
        "kept": (0.3, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99),
        "repeats": (1, 0),
    }

    @override
    def learn(self, key: PRNGKeyArray, draw: Draws) -> tuple[Array, Array, Array]:
        """The basis, the variance along each of its directions, and an entry's outside it."""
        users = len(self.sounding.problem.channels.direct)
        keys = jax.random.split(key, -(-EXAMPLES // users))
        paths = jax.lax.map(lambda key: stacked(draw(key)), keys, batch_size=64)
        examples = paths.reshape(-1, paths[0, 0].size)
        basis = examples[: min(2 * DIRECTIONS, examples.shape[1])].T
        for _ in range(2):
            basis = jnp.linalg.qr(matmul(examples.T, matmul(examples.conj(), normalize(basis))))[0]
        within = matmul(examples, basis.conj())
        variances, turn = jnp.linalg.eigh(matmul(within.T, within.conj()) / len(examples))
        basis, variances = matmul(basis, turn[:, -DIRECTIONS:]), variances[-DIRECTIONS:]
        outside = jnp.maximum(abs2(examples).mean() - variances.sum() / len(basis), 0)
        return basis.reshape(*paths.shape[2:], -1), jnp.maximum(variances, 0), outside

    @override
    def start(self) -> Estimate:
        sounding, variances, count = self.sounding, self.prior[1], jnp.zeros((), int)
        blank = jnp.zeros((len(sounding.problem.channels.direct), len(variances)), complex)
        covariance = jnp.tile(jnp.diag(variances + 0j), (sounding.views, 1, 1))
        return Estimate(blank, blank, blank[:, 0], covariance, sounding.blank, count)

    @override
    def spends(self, heard: Estimate) -> Array:
        return self.settings["probes"]

    @override
    def age(self, heard: Estimate, design: Design) -> Estimate:
        kept, fresh = self.settings["kept"], self.start()
        return fresh._replace(
            predicted=jnp.sqrt(kept) * heard.mean,
            covariance=kept * heard.covariance + (1 - kept) * fresh.covariance,
            held=design.reflection,
        )

    @override
    def probe(self, key: PRNGKeyArray, heard: Estimate) -> Setting:
        unsure, covariance = complex_normal(key, heard.predicted[0].shape), heard.covariance.sum(0)
        for _ in range(4):
            unsure = normalize(jnp.sum(covariance * unsure, 1))
        paths = matmul(self.prior[0][1:], unsure)
        wanted = jnp.sum(paths.conj() * paths[abs2(paths).sum(1).argmax()], 1)
        fresh = self.sounding.aimed(wanted.reshape(-1, 1, self.sounding.problem.surface_shape[1]))
        repeats = (heard.sent < self.settings.get("repeats", 0)) & jnp.any(heard.held)
        return jnp.where(repeats, heard.held, fresh)

    @override
    def hear(self, heard: Estimate, reflection: Setting, answer: Array) -> Estimate:
        (basis, _, outside), covariance = self.prior, heard.covariance
        row = mixtures.probe_row(self.sounding.coefficients(reflection))
        seen = matmul(row, jax.lax.collapse(basis, 1)).reshape(len(row), *basis.shape[1:])
        cross = matmul(seen, covariance)
        among = matmul(cross, seen.conj().mT)
        noise = self.sounding.noise + outside * len(basis) + 1e-5 * jnp.abs(among).max()
        inverse = jnp.linalg.inv(among + noise * jnp.eye(answer.shape[1]))
        expected = jnp.sum(seen * heard.predicted[:, None], -1)
        surprise = answer - jnp.sum(seen * heard.measured[:, None], -1)
        gains = matmul(inverse, cross).conj()
        weighed = jnp.sum(inverse * surprise[:, None], -1)
        return heard._replace(
            predicted=heard.predicted - jnp.sum(gains * expected[..., None], 1),
            measured=heard.measured + jnp.sum(gains * surprise[..., None], 1),
            agreement=heard.agreement + jnp.sum(expected.conj() * weighed, -1),
            covariance=covariance - matmul(gains.mT, cross),
            sent=heard.sent + 1,
        )

    @override
    def estimate(self, heard: Estimate) -> Cascade:
        return self.sounding.unstacked(jnp.moveaxis(matmul(self.prior[0], heard.mean.T), -1, 0))


class Anew(Kalman):
    """The same filter with no memory: the linear estimate from one frame's designed probes."""

    options: ClassVar[Options] = {"probes": (1, 3, 5, 8, 11, 14, 17, 21, 26)}

    @override
    def age(self, heard: Estimate, design: Design) -> Estimate:
        return self.start()


class MixtureTracker(MixtureFilter):
    """Its `prior` also has the squared distances between the kinds, in steps of the motion."""

    options: ClassVar[Options] = {
        "probes": (1, 2, 3, 4),
        "opening": (3, 4, 6, 8),
        "blur": (0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0),
        "curiosity": (0.0, 0.1, 0.2, 0.35, 0.5),
        "breadth": (0.05, 0.1, 0.15, 0.25, 0.4),
    }

    @override
    def tuned(self, settings: Mapping[str, Array]) -> Self:
        chain = jax.nn.softmax(-self.prior[2] / (2 * settings["blur"] ** 2))
        # A little of the prior lets it find a user whom it has lost.
        chain = (1 - JUMPS) * chain + JUMPS / len(chain)
        return super().tuned({**settings, "transitions": chain[None]})

    @override
    def spends(self, heard: Evidence) -> Array:
        assert heard.frame is not None
        return jnp.where(heard.frame == 0, self.settings["opening"], self.settings["probes"])

    @override
    def age(self, heard: Evidence, design: Design) -> Evidence:
        weights = mixtures.believe(self.prior[0], heard).weights
        return mixtures.next_frame(heard, weights, self.settings["transitions"])

    @override
    def probe(self, key: PRNGKeyArray, heard: Evidence) -> Setting:
        """Mostly the likely positions of the best user, and a little those of the others."""
        mixture, sounding = self.prior[0], self.sounding
        belief = mixtures.believe(mixture, heard)
        worth = sounding.problem.priorities * belief.powers
        worth /= worth.max(1, keepdims=True)
        shares = jnp.where(worth < 1, self.settings["curiosity"] * worth, 1)[..., None]
        sizes = shares * normalize(belief.weights ** self.settings["breadth"], -1)
        sizes = sizes if sounding.views > 1 else sizes.sum(1, keepdims=True)
        return sounding.aimed(mixtures.doubt(key, mixture, sizes))
