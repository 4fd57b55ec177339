"""The sum-rate problem in coordinates that can be learned.

The agent sees how strongly each surface could serve each user, and chooses whom each surface
serves and how the power is split. An action does not affect the next draw, so an episode is one
step and the discount does nothing.
"""

import functools
import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Policy, Timestep
from ris_jax.fields import InputError
from ris_jax.physics import abs2, beam_codebook, effective_channel, normalize, sum_rate
from ris_jax.solvers import Design, Problem, mmse_precoder
from ris_jax.solvers.matching import Matches, match, mix, overlaps, sharing_gains

if TYPE_CHECKING:
    from ris_jax.scenarios.downlink import Downlink, Draw

FIXED_BY_POLICY = ("surfaces", "users", "beams")
MAX_EXHAUSTIVE_ACTIONS = 10**6
PARTNER_WEIGHT = 20.0
SHARPNESS = 4.0
"""An action in [-1, 1] times this is a softmax logit, so shares reach a ratio of e⁸."""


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


class State(NamedTuple):
    """The draw, and the view of it that the agent acts in."""

    draw: "Draw"
    view: View


def environment(scenario: "Downlink", discrete: bool) -> Environment:
    """The one-step environment."""
    size = (scenario.surfaces + 1) * scenario.users
    actions = Discrete(_head_sizes(scenario)) if discrete else Continuous(size)
    step = functools.partial(_step, discrete)
    choices = _choice_names(scenario) if discrete else ()
    return Environment(
        _reset, step, actions, one_step=True, feature_names=_names(scenario), action_names=choices
    )


def follow(
    scenario: "Downlink", discrete: bool, policy: Policy, key: PRNGKeyArray, draw: "Draw"
) -> Design:
    """The design that `policy` picks for this draw."""
    problem = scenario.known(draw)
    view = _view(problem)
    return _decode(scenario, discrete, problem, view, policy(key, _observe(problem, view)))


def check_exhaustive(scenario: "Downlink") -> None:
    """Refuse a search over more discrete actions than can be tried."""
    if math.prod(_head_sizes(scenario)) > MAX_EXHAUSTIVE_ACTIONS:
        raise InputError(
            f"methods: exhaustive is limited to {MAX_EXHAUSTIVE_ACTIONS:,} discrete actions, and "
            "these users, surfaces, power_levels and beams make more"
        )


def exhaustive(scenario: "Downlink", problem: Problem) -> Design:
    """The best of all discrete actions: the most that a discrete agent can get."""
    view, sizes, surfaces = _view(problem), _head_sizes(scenario), scenario.surfaces
    assignments, others = (
        np.indices(part).reshape(len(part), -1).T for part in (sizes[:surfaces], sizes[surfaces:])
    )

    def best_for(assignment: Array) -> tuple[Array, Array]:
        h = effective_channel(problem.channels, _point_surfaces(problem, view, assignment))

        def rate(rest: Array) -> Array:
            return sum_rate(h, _pick_precoder(scenario, h, view, rest), 1.0, problem.weights)

        rates = jax.lax.map(rate, jnp.asarray(others), batch_size=25)
        return rates.max(), jnp.concatenate([assignment, jnp.asarray(others)[rates.argmax()]])

    rates, actions = jax.lax.map(best_for, jnp.asarray(assignments))
    return _decode(scenario, True, problem, view, actions[rates.argmax()])


def _head_sizes(scenario: "Downlink") -> tuple[int, ...]:
    users = scenario.users
    beams = (scenario.codebook_size,) * users * (scenario.beams == "codebook")
    return (users,) * scenario.surfaces + (scenario.power_levels,) * users + beams


def _choice_names(scenario: "Downlink") -> tuple[str, ...]:
    surfaces, users = range(1, scenario.surfaces + 1), range(1, scenario.users + 1)
    beams = range(scenario.codebook_size * (scenario.beams == "codebook"))
    return (
        *(f"surface {surface} to user {user}" for surface in surfaces for user in users),
        *(f"user {user} at level {n}" for user in users for n in range(scenario.power_levels)),
        *(f"user {user} on beam {beam}" for user in users for beam in beams),
    )


def _reset(key: PRNGKeyArray, scenario: "Downlink") -> tuple[State, Observation]:
    draw = scenario.draw(key)
    problem = scenario.known(draw)
    view = _view(problem)
    return State(draw, view), _observe(problem, view)


def _step(
    discrete: bool, key: PRNGKeyArray, state: State, action: Array, scenario: "Downlink"
) -> tuple[State, Timestep]:
    problem = scenario.known(state.draw)
    reward = scenario.rate(state.draw, _decode(scenario, discrete, problem, state.view, action))
    return state, Timestep(_observe(problem, state.view), reward, jnp.array(True), jnp.array(False))


def _view(problem: Problem) -> View:
    matches = match(problem.channels)
    sharing = sharing_gains(problem, matches)
    worth = problem.weights * jnp.log1p(matches.gains) + sharing.max(-1)
    surface_order, users = jnp.argsort(-worth.max(1)), worth.shape[1]

    def pick(carry: tuple[Array, Array], surface: Array) -> tuple[tuple[Array, Array], Array]:
        taken, served = carry
        # A surface's later picks are the best partners of its first.
        first = served[surface]
        wishes = jnp.where(first < 0, 0, PARTNER_WEIGHT * sharing[surface, first]) + worth[surface]
        user = jnp.where(taken, -1, wishes).argmax()
        served = served.at[surface].set(jnp.where(first < 0, user, first))
        return (taken | (jnp.arange(users) == user), served), user

    nobody = jnp.zeros(users, bool), jnp.full(len(worth), -1)
    _, user_order = jax.lax.scan(pick, nobody, jnp.resize(surface_order, (users,)))
    return View(matches, sharing, surface_order, user_order)


def _observe(problem: Problem, view: View) -> Observation:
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
        jnp.asarray(problem.weights)[users] - 1,
        overlaps(directions)[np.triu_indices(len(directions), 1)],
        matches.spill[pairs],
        2 * sharing[pairs],
    ]
    return Observation(jnp.concatenate([feature.ravel() for feature in features]))


def _names(scenario: "Downlink") -> tuple[str, ...]:
    """Numbers in a name are ranks: surface 1 is the strongest, and user 1 its best."""
    surfaces = [f"surface {rank + 1}" for rank in range(scenario.surfaces)]
    users = [f"user {rank + 1}" for rank in range(scenario.users)]
    links = [f"{user} by {surface}" for surface in surfaces for user in users]
    pairs = [f"{g}, {a} to {b}" for g in surfaces for a, b in itertools.combinations(users, 2)]
    return (
        *(f"{what}, {link}" for what in ("log gain", "rate", "best sharing") for link in links),
        *(f"{what}, {user}" for what in ("direct rate", "extra weight") for user in users),
        *(f"beam overlap, {a} and {b}" for a, b in itertools.combinations(surfaces + users, 2)),
        *(f"{what} at {pair}" for what in ("spill", "sharing") for pair in pairs),
    )


def _decode(
    scenario: "Downlink", discrete: bool, problem: Problem, view: View, action: Array
) -> Design:
    if discrete:
        reflection = _point_surfaces(problem, view, action[: scenario.surfaces])
        h = effective_channel(problem.channels, reflection)
        return Design(_pick_precoder(scenario, h, view, action[scenario.surfaces :]), reflection)
    ranked = jax.nn.softmax(SHARPNESS * jnp.clip(action, -1, 1).reshape(-1, scenario.users))
    shares = _unranked(ranked.T, view.user_order).T
    reflection = mix(problem, view.matches, _unranked(shares[:-1], view.surface_order))
    return Design(
        mmse_precoder(effective_channel(problem.channels, reflection), shares[-1]), reflection
    )


def _point_surfaces(problem: Problem, view: View, assignment: Array) -> Array:
    served = _unranked(view.user_order[assignment], view.surface_order)
    return mix(problem, view.matches, jax.nn.one_hot(served, len(view.user_order), dtype=int))


def _pick_precoder(scenario: "Downlink", h: Array, view: View, choices: Array) -> Array:
    levels, *beams = _unranked(choices.reshape(-1, scenario.users).T, view.user_order).T
    # All users at level 0 would be silence, which is never worth choosing.
    levels = jnp.where(levels.any(), levels, 1)
    shares = levels / levels.sum()
    if not beams:
        return mmse_precoder(h, shares)
    codebook = beam_codebook(scenario.antennas, scenario.codebook_size, scenario.codebook_phases)
    return codebook[:, beams[0]] * jnp.sqrt(shares)


def _unranked(ranked: Array, order: Array) -> Array:
    """Rows in their own order, from rows in ranked order."""
    return ranked[jnp.argmax(order == jnp.arange(len(order))[:, None], 1)]
