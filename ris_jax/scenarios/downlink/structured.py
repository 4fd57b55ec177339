"""The problem in coordinates that can be learned.

The agent sees how strongly each surface could serve each user, and chooses whom each surface
serves and how the power is split. An action does not affect the next draw, so an episode is one
step and the discount does nothing.
"""

import itertools
import math
from typing import ClassVar, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete
from ris_jax.fields import InputError
from ris_jax.physics import abs2, beam_codebook, db_to_power, normalize
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.solvers import Design, Problem
from ris_jax.solvers.focusing import Shares, shared_design
from ris_jax.solvers.matching import Matches, match, mix, overlaps, sharing_gains

MAX_EXHAUSTIVE_ACTIONS = 10**6
PARTNER_WEIGHT = 20.0
SHARPNESS = 4.0
"""An action in [-1, 1] times this is a softmax logit, so shares reach a ratio of e⁸."""
BACKOFF_DB, BACKOFF_CHOICES = 30.0, 11
"""How far below the budget an agent may go, and in how many discrete steps."""
LIMITS = ("budget", "surfaces' limit")


class View(NamedTuple):
    """A draw with its surfaces ranked by strength, and its users as the surfaces pick them.

    In turn, each surface picks the best user left. Good actions then sit at the same ranks in
    most draws, which keeps an actor out of poor local optima.
    """

    matches: Matches
    sharing: Array
    """See `sharing_gains`."""
    surface_order: Array
    user_order: Array


class Structured(Formulation[View]):
    """Ranked SNRs and overlaps in; each surface's users and the power shares out."""

    fixed_by_policy: ClassVar[tuple[str, ...]] = ("surfaces", "users", "beams")

    antennas: int
    beams: str
    power_levels: int
    codebook_size: int
    codebook_phases: int

    @override
    def actions(self) -> Discrete | Continuous:
        if self.discrete:
            return Discrete(self._heads)
        return Continuous((self.surfaces + 1) * self.users + self.levels)

    @override
    def view(self, key: PRNGKeyArray, problem: Problem) -> View:
        matches = match(problem)
        problem = problem._replace(weights=problem.priorities)
        sharing = sharing_gains(problem, matches)
        worth = jnp.log1p(matches.gains) * problem.weights + sharing.max(-1)
        surface_order, users = jnp.argsort(-worth.max(1)), worth.shape[1]

        def pick(carry: tuple[Array, Array], surface: Array) -> tuple[tuple[Array, Array], Array]:
            taken, served = carry
            # A surface's later picks are the best partners of its first.
            first = served[surface]
            wishes = (
                jnp.where(first < 0, 0, PARTNER_WEIGHT * sharing[surface, first]) + worth[surface]
            )
            user = jnp.where(taken, -1, wishes).argmax()
            served = served.at[surface].set(jnp.where(first < 0, user, first))
            return (taken | (jnp.arange(users) == user), served), user

        nobody = jnp.zeros(users, bool), jnp.full(len(worth), -1)
        _, user_order = jax.lax.scan(pick, nobody, jnp.resize(surface_order, (users,)))
        return View(matches, sharing, surface_order, user_order)

    @override
    def observe(self, problem: Problem, view: View) -> Array:
        matches, sharing, surfaces, users = view
        gains = matches.gains[surfaces][:, users]
        direct = problem.channels.direct[users]
        directions = jnp.concatenate([matches.beams[surfaces], normalize(direct, 1).conj()])
        first, second = np.triu_indices(len(users), 1)
        pairs = surfaces[:, None], users[first], users[second]
        features = [
            jnp.log(gains + 1e-4) / 4,
            jnp.log1p(gains) / 2,
            2 * sharing.max(-1)[surfaces][:, users],
            jnp.log1p(abs2(direct).sum(1)) / 2,
            problem.priorities[users] - 1,
            overlaps(directions)[np.triu_indices(len(directions), 1)],
            matches.spill[pairs],
            2 * sharing[pairs],
        ]
        return jnp.concatenate([feature.ravel() for feature in features])

    @override
    def decode(self, problem: Problem, view: View, action: Array) -> Design:
        if self.discrete:
            return self._chosen(problem, view, action[: self.surfaces], action[self.surfaces :])
        logits, rest = jnp.split(jnp.clip(action, -1, 1), [(self.surfaces + 1) * self.users])
        ranked = jax.nn.softmax(SHARPNESS * logits.reshape(-1, self.users))
        shares = _unranked(ranked.T, view.user_order).T
        pointing = _unranked(shares[:-1], view.surface_order)
        decided = Shares(pointing, shares[-1], shares[-1]).at_levels(
            db_to_power(BACKOFF_DB / 2 * (rest - 1))
        )
        return shared_design(problem, view.matches, decided, self.focus_steps)

    @override
    def feature_names(self) -> tuple[str, ...]:
        """Numbers in a name are ranks: surface 1 is the strongest, and user 1 its best."""
        surfaces = [f"surface {rank + 1}" for rank in range(self.surfaces)]
        users = [f"user {rank + 1}" for rank in range(self.users)]
        links = [f"{user} by {surface}" for surface in surfaces for user in users]
        pairs = [f"{g}, {a} to {b}" for g in surfaces for a, b in itertools.combinations(users, 2)]
        return (
            *(f"{what}, {link}" for what in ("log gain", "rate", "best sharing") for link in links),
            *(f"{what}, {user}" for what in ("direct rate", "extra weight") for user in users),
            *(f"beam overlap, {a} and {b}" for a, b in itertools.combinations(surfaces + users, 2)),
            *(f"{what} at {pair}" for what in ("spill", "sharing") for pair in pairs),
        )

    @override
    def action_names(self) -> tuple[str, ...]:
        if not self.discrete:
            return ()
        surfaces, users = range(1, self.surfaces + 1), range(1, self.users + 1)
        beams = range(self.codebook_size * (self.beams == "codebook"))
        return (
            *(f"surface {surface} to user {user}" for surface in surfaces for user in users),
            *(f"user {user} at level {n}" for user in users for n in range(self.power_levels)),
            *(f"user {user} on beam {beam}" for user in users for beam in beams),
            *(
                f"{db:g} dB under the {limit}"
                for limit in LIMITS[: self.levels]
                for db in _backoffs_db()
            ),
        )

    def check_exhaustive(self) -> None:
        """Refuse a search over more discrete actions than can be tried."""
        if math.prod(self._heads) > MAX_EXHAUSTIVE_ACTIONS:
            raise InputError(
                f"methods: exhaustive is limited to {MAX_EXHAUSTIVE_ACTIONS:,} discrete actions, "
                "and these users, surfaces, power_levels and beams make more"
            )

    def exhaustive(self, key: PRNGKeyArray, problem: Problem) -> Design:
        """The best of all discrete actions: the most that a discrete agent can get."""
        problem, written_out = problem.reduced()
        view, parts = self.view(key, problem), np.split(self._heads, [self.surfaces])
        assignments, others = (
            jnp.indices(part.tolist()).reshape(len(part), -1).T for part in parts
        )

        def best_for(assignment: Array) -> tuple[Array, Array]:
            def merit(rest: Array) -> Array:
                return problem.merit(self._chosen(problem, view, assignment, rest))

            merits = jax.lax.map(merit, others, batch_size=25)
            return merits.max(), jnp.concatenate([assignment, others[merits.argmax()]])

        merits, actions = jax.lax.map(best_for, assignments)
        return written_out(self.decode(problem, view, actions[merits.argmax()]))

    @property
    def _heads(self) -> tuple[int, ...]:
        beams = (self.codebook_size,) * self.users * (self.beams == "codebook")
        levels, backoff = (self.power_levels,) * self.users, (BACKOFF_CHOICES,) * self.levels
        return (self.users,) * self.surfaces + levels + beams + backoff

    def _chosen(self, problem: Problem, view: View, assignment: Array, choices: Array) -> Design:
        served = _unranked(view.user_order[assignment], view.surface_order)
        choices, backoffs = jnp.split(choices, [len(choices) - self.levels])
        levels, *beams = _unranked(choices.reshape(-1, self.users).T, view.user_order).T
        # All users at level 0 would be silence, which is never worth choosing.
        levels = jnp.where(levels.any(), levels, 1)
        pointing, powers = jax.nn.one_hot(served, self.users), levels / levels.sum()
        shares = Shares(pointing, powers, powers).at_levels(db_to_power(-_backoffs_db())[backoffs])
        if not beams:
            # A surface starts from one user, and turns to all who get power.
            return shared_design(problem, view.matches, shares, self.focus_steps, powers)
        codebook = beam_codebook(self.antennas, self.codebook_size, self.codebook_phases)
        precoder = codebook[:, beams[0]] * jnp.sqrt(shares.powers)
        return problem.completed(
            mix(problem, view.matches, pointing), lambda h: precoder, shares.drive
        )


def _backoffs_db() -> np.ndarray:
    return np.linspace(0, BACKOFF_DB, BACKOFF_CHOICES)


def _unranked(ranked: Array, order: Array) -> Array:
    """Rows in their own order, from rows in ranked order."""
    return ranked[jnp.argmax(order == jnp.arange(len(order))[:, None], 1)]
