"""Tracking by trying beams: one surface, whose phases are a ramp over its grid.

A direction is two numbers, across and up, in beams: at 1 the main lobe has its first null.
"""

import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, Int, PRNGKeyArray

from ris_jax.physics import Cascade, abs2, matmul, power_to_db
from ris_jax.physics.arrays import grid_steering
from ris_jax.solvers.ascent import keep_better
from ris_jax.solvers.listening import Listener, Options
from ris_jax.solvers.precoders import for_estimate, single_user_precoder
from ris_jax.surfaces import Design, Link
from ris_jax.surfaces.base import Setting

SCAN_BEAMS, EXAMPLES = 48, 256
COMPASS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
NOTHING_DB = -100.0


class Coverage(NamedTuple):
    """Where the users of training draws are."""

    grid: Float[Array, " 2"]
    """Columns and rows. A direction repeats after so many beams."""
    scan: Float[Array, "beams 2"]
    """Each adds the most to those before it."""
    usual_db: Float[Array, ""]
    """The mean gain of a draw's best user on its best beam."""


class Effort(NamedTuple):
    """One frame's probes, in this order."""

    scan: ArrayLike = 0
    """The next beams of the scan."""
    check: ArrayLike = 0
    """1 measures the held beam again."""
    near: ArrayLike = 0
    """Neighbours of the best beam so far."""
    rival: ArrayLike = 0
    """Neighbours of the second user's best beam."""


class Findings(NamedTuple):
    """The best beam known for each user, and where the search stands."""

    directions: Float[Array, "users 2"]
    gains_db: Float[Array, " users"]
    """As measured, and fading since."""
    answers: Complex[Array, "users users antennas"]
    """The whole answer on that beam."""
    ages: Int[Array, " users"]
    turns: Int[Array, " users"]
    """Which neighbour to try next."""
    scanned: Int[Array, ""]
    sent: Int[Array, ""]
    frame: Int[Array, ""]
    effort: Effort


def coverage(
    key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Cascade], grid: tuple[int, int]
) -> Coverage:
    """A greedy cover of the users by beams at half-beam steps."""
    fine = [2 * side if side > 1 else 1 for side in grid]

    def gains(key: PRNGKeyArray) -> Array:
        (cascaded,) = draw(key).cascaded
        strongest = cascaded[:, abs2(cascaded).sum((0, 2)).argmax()].sum(0)
        along = matmul(cascaded, strongest.conj()) / jnp.linalg.norm(strongest)
        return abs2(jnp.fft.fft2(jnp.nan_to_num(along).reshape(-1, *grid), fine))

    maps = jax.lax.map(gains, jax.random.split(key, EXAMPLES), batch_size=64)
    usual_db = power_to_db(maps.max((1, 2, 3)) + 1e-30).mean()
    maps = maps.reshape(-1, math.prod(fine))
    # A weak user is seldom served, and so matters less.
    worth = jnp.sqrt(maps * maps.max(1, keepdims=True))

    def add(covered: Array, _: None) -> tuple[Array, Array]:
        beam = jnp.maximum(worth, covered[:, None]).sum(0).argmax()
        return jnp.maximum(covered, worth[:, beam]), beam

    _, beams = jax.lax.scan(add, jnp.zeros(len(maps)), length=SCAN_BEAMS)
    scan = jnp.stack(jnp.unravel_index(beams, fine), 1) / 2
    return Coverage(jnp.array(grid, float), scan, usual_db)


class BeamSearch(Listener):
    """Every probe measures all users, and data goes on the best beam known.

    Its `prior` is a `Coverage`. A subclass, or an agent, sets each frame's `Effort`.
    """

    usual: ClassVar[dict[str, float]] = {"step": 0.3, "fade_db": 0.25, "beams": 24}

    @override
    def learn(self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Cascade]) -> Coverage:
        return coverage(key, draw, self.sounding.grid)

    def plan(self, heard: Findings) -> Effort:
        """What this frame is to spend."""
        return heard.effort

    def ranked(self, heard: Findings) -> Int[Array, " users"]:
        """The users, the best first."""
        return jnp.argsort(-heard.gains_db - power_to_db(self.sounding.problem.priorities + 1e-20))

    def wrapped(self, directions: Array) -> Array:
        """The same beams, within half a period of the likeliest one."""
        grid, centre = self.prior.grid, self.prior.scan[0]
        return (directions - centre + grid / 2) % grid - grid / 2

    @override
    def start(self) -> Findings:
        users, antennas = self.sounding.problem.channels.direct.shape
        counts, none = jnp.zeros(users, int), jnp.zeros((), int)
        blank = Findings(
            jnp.tile(self.prior.scan[0], (users, 1)),
            jnp.full(users, NOTHING_DB, float),
            jnp.zeros((users, users, antennas), complex),
            *(counts, counts, none, none, none),
            Effort(),
        )
        return self.planned(blank, self.plan(blank))

    def planned(self, heard: Findings, effort: Effort) -> Findings:
        """With this effort for the frame."""
        return heard._replace(effort=Effort(*(jnp.asarray(part, int) for part in effort)))

    @override
    def spends(self, heard: Findings) -> Array:
        return jnp.array(heard.effort).sum()

    @override
    def age(self, heard: Findings, design: Design) -> Findings:
        heard = heard._replace(
            gains_db=heard.gains_db - self.setting("fade_db"),
            ages=heard.ages + 1,
            sent=jnp.zeros_like(heard.sent),
            frame=heard.frame + 1,
        )
        return self.planned(heard, self.plan(heard))

    @override
    def probe(self, key: PRNGKeyArray, heard: Findings) -> Setting:
        return self._beam(self._next(heard)[0])

    @override
    def hear(self, heard: Findings, reflection: Setting, answer: Array) -> Findings:
        direction, kind, user = self._next(heard)
        gains_db, own = power_to_db(abs2(answer).sum(1) + 1e-10), jnp.arange(len(answer)) == user
        better = (gains_db > heard.gains_db) | (own & (kind == 1))
        return heard._replace(
            directions=jnp.where(better[:, None], direction, heard.directions),
            gains_db=jnp.where(better, gains_db, heard.gains_db),
            answers=jnp.where(better[:, None, None], answer, heard.answers),
            ages=heard.ages * ~better,
            # A step that gained is tried again.
            turns=heard.turns + (own & (kind > 1) & ~better),
            scanned=heard.scanned + (kind == 0),
            sent=heard.sent + 1,
        )

    @override
    def estimate(self, heard: Findings) -> Cascade:
        """The effective channel on the best beam, as if it were a direct link."""
        blank = self.sounding.problem.channels.as_cascade()
        return blank._replace(direct=heard.answers[self.ranked(heard)[0]])

    @override
    def design(self, key: PRNGKeyArray, heard: Findings) -> Design:
        reflection = self.sounding.realised(self._beam(heard.directions[self.ranked(heard)[0]]))
        problem, link = self.sounding.problem, Link(self.estimate(heard).direct)
        alone = Design(single_user_precoder(problem, link), reflection)
        both = alone, for_estimate(problem, reflection, link.h)
        scored = [(problem.objective.merit(problem.report(one, link)), one) for one in both]
        return keep_better(*scored)[1]

    def setting(self, name: str) -> Array:
        """The tuned value, or else the usual one."""
        return jnp.asarray({**self.usual, **self.settings}[name])

    def _next(self, heard: Findings) -> tuple[Array, Array, Array]:
        """The next probe's direction, its place in `Effort`, and the user whom it is for."""
        kind = jnp.sum(heard.sent >= jnp.cumsum(jnp.array(heard.effort)))
        user = self.ranked(heard).at[1 * (kind == 3)].get(mode="clip")
        step = self.setting("step") * (kind > 1) * jnp.asarray(COMPASS)[heard.turns[user] % 4]
        scan = self.prior.scan[heard.scanned % self.setting("beams").astype(int)]
        return jnp.where(kind == 0, scan, heard.directions[user] + step), kind, user

    def _beam(self, direction: Array) -> Setting:
        across, up = direction / self.prior.grid
        ramp = grid_steering(*self.sounding.grid, across, up, 1.0)
        return self.sounding.aimed(ramp[None, None])


class Sweep(BeamSearch):
    """Periodically tries all beams and then the best one's neighbours, and holds the best."""

    options: ClassVar[Options] = {
        "period": (1, 2, 3, 4, 6, 10, 20, 40),
        "beams": (4, 6, 8, 11, 14, 20, 32),
        "near": (0, 3, 6, 8, 11),
        "step": (0.18, 0.25, 0.35, 0.5),
    }

    @override
    def plan(self, heard: Findings) -> Effort:
        due = heard.frame % self.settings["period"] == 0
        return Effort(scan=due * self.settings["beams"], near=due * self.settings["near"])

    @override
    def age(self, heard: Findings, design: Design) -> Findings:
        heard = super().age(heard, design)
        return heard._replace(gains_db=jnp.where(self.spends(heard), NOTHING_DB, heard.gains_db))


class Neighbours(BeamSearch):
    """Climbs through the held beam's neighbours, and scans on, faster while the gain is low."""

    options: ClassVar[Options] = {
        "near": (1, 1.5, 2, 3, 4),
        "check": (0, 0.25, 1),
        "scan": (0, 0.25, 0.5, 1),
        "rival": (0, 0.25, 0.5, 1, 2),
        "lost_scan": (2, 4, 8, 12, 16),
        "lost_db": (1, 2, 3.5, 5, 7, 10),
        "step": (0.15, 0.22, 0.3, 0.4, 0.5),
        "fade_db": (0.2, 0.35, 0.6, 1.0, 1.5),
        "beams": (12, 16, 24, 32, 40),
    }

    @override
    def plan(self, heard: Findings) -> Effort:
        settings, first = self.settings, heard.frame == 0

        def now(name: str) -> Array:
            """A setting is a mean number a frame."""
            return jnp.diff(jnp.floor((heard.frame + jnp.arange(2)) * settings[name]))[0]

        lost = heard.gains_db[self.ranked(heard)[0]] < self.prior.usual_db - settings["lost_db"]
        scan = jnp.where(lost, settings["lost_scan"], now("scan"))
        scan = jnp.where(first, settings["beams"], scan)
        return Effort(scan, now("check"), now("near") + 3 * first, now("rival"))
