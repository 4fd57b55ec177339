"""The sum-rate problem as a grid of surfaces by users, with a differentiable reward.

Elements enter through sums alone and leave through each element's own matched phase, so a policy
is equivariant over them too. Gains are SNRs, which is how it learns of the transmit power.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.environment import Continuous, Environment, Grid, Observation, Policy, Timestep
from ris_jax.physics import Channels, abs2, db_to_amplitude, effective_channel, normalize, sum_rate
from ris_jax.solvers import Design, Problem, mmse_precoder
from ris_jax.solvers.matching import Matches, match, mix, overlaps, sharing_gains

if TYPE_CHECKING:
    from ris_jax.scenarios.downlink import Downlink, Draw

FIXED_BY_POLICY = ("proposals",)
OUTPUTS = 4
"""For each surface and user, logits of: the surface's share, the power sent through it, the power
sent directly, and how hard other beams avoid the user."""


class State(NamedTuple):
    """The draw at this episode's power, and how its surfaces match its users."""

    draw: "Draw"
    matches: Matches


def environment(scenario: "Downlink", discrete: bool) -> Environment:
    """The one-step environment. Each episode has its own power, within ``power_spread_db``."""
    return Environment(_reset, _step, Continuous(scenario.proposals * OUTPUTS), one_step=True)


def follow(
    scenario: "Downlink", discrete: bool, policy: Policy, key: PRNGKeyArray, draw: "Draw"
) -> Design:
    """The design that `policy` picks for this draw."""
    problem = scenario.known(draw)
    matches = match(problem.channels)
    return _decode(problem, matches, policy(key, _observe(problem, matches)))


def _reset(key: PRNGKeyArray, scenario: "Downlink") -> tuple[State, Observation]:
    draw_key, power_key = jax.random.split(key)
    gain = db_to_amplitude(scenario.power_spread_db * jax.random.uniform(power_key, minval=-1))
    draw = jax.tree.map(
        lambda links: links._replace(direct=gain * links.direct, ris_user=gain * links.ris_user),
        scenario.draw(draw_key),
        is_leaf=lambda node: isinstance(node, Channels),
    )
    problem = scenario.known(draw)
    matches = match(problem.channels)
    return State(draw, matches), _observe(problem, matches)


def _step(
    key: PRNGKeyArray, state: State, action: Array, scenario: "Downlink"
) -> tuple[State, Timestep]:
    problem = scenario.known(state.draw)
    reward = scenario.rate(state.draw, _decode(problem, state.matches, action))
    observation = _observe(problem, state.matches)
    return state, Timestep(observation, reward, jnp.array(True), jnp.array(False))


def _observe(problem: Problem, matches: Matches) -> Observation:
    direct, (surfaces, users) = problem.channels.direct, matches.gains.shape
    weights = jnp.asarray(problem.weights) / jnp.mean(problem.weights)
    heading = normalize(direct, 1)
    sharing = sharing_gains(problem._replace(weights=weights), matches)
    worth = weights * jnp.log1p(matches.gains) + sharing.max(2)
    nodes = [
        jnp.log(matches.gains + 1e-4) / 4,
        jnp.log1p(matches.gains) / 2,
        jnp.log1p(matches.amplitudes**2) / 2,
        jnp.log1p(abs2(direct).sum(1)) / 2,
        2 * sharing.max(2),
        2 * sharing.max(1),
        abs2(jnp.sum(matches.beams[:, None] * heading, -1)),
        weights - 1,
        worth / (worth.max() + 1e-12),
        worth / (worth.max(1, keepdims=True) + 1e-12),
    ]
    row_ties = [matches.spill, overlaps(heading), jnp.tanh(sharing).swapaxes(1, 2)]
    column_ties = overlaps(matches.beams) * (1 - jnp.eye(surfaces))
    grid = Grid(
        jnp.stack(jnp.broadcast_arrays(*nodes), -1),
        jnp.stack(jnp.broadcast_arrays(*row_ties), 1) * (1 - jnp.eye(users)),
        jnp.broadcast_to(column_ties, (users, 1, surfaces, surfaces)),
    )
    return Observation(grid)


def _decode(problem: Problem, matches: Matches, action: Array) -> Design:
    """The proposal that does best on the known channel.

    Gradients cannot cross the valley between two assignments, so proposals come to cover several.
    """
    proposals = action.reshape(*action.shape[:2], -1, OUTPUTS)
    rates, designs = jax.vmap(_propose, (None, None, 2))(problem, matches, proposals)
    return jax.tree.map(lambda leaf: leaf[rates.argmax()], designs)


def _propose(
    problem: Problem, matches: Matches, action: Float[Array, "surfaces users 4"]
) -> tuple[Array, Design]:
    pointing, through, directly, care = jnp.moveaxis(action, -1, 0)
    reflection = mix(problem, matches, jax.nn.softmax(pointing))
    # Power follows the surfaces, so that turning one to another user is a single change.
    reach = jnp.log(jnp.tanh(abs2(problem.channels.direct).sum(1)) + 1e-12)
    routes = jnp.vstack([jax.nn.log_softmax(pointing) + through, reach + directly.mean(0)])
    shares = jax.nn.softmax(jax.nn.logsumexp(routes, 0))
    # An uncertain channel calls for beams that trust their nulls less than the power suggests.
    regard = shares * jnp.exp(3 * jnp.tanh(care.mean(0) / 3))
    h = effective_channel(problem.channels, reflection)
    precoder = mmse_precoder(h, shares, regard)
    return sum_rate(h, precoder, 1.0, problem.weights), Design(precoder, reflection)
