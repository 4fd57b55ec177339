"""The problem as nodes of surfaces by users, with a differentiable reward.

Elements enter through sums alone and leave through each element's own matched phase, so a policy
is equivariant over them too. Gains are SNRs, which is how it learns of the transmit power.
"""

from collections.abc import Callable
from typing import ClassVar, Literal, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.environment import Continuous, Inputs, Nodes
from ris_jax.physics import abs2, db_to_amplitude, normalize
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.solvers import Design, Problem
from ris_jax.solvers.focusing import Shares, shared_design
from ris_jax.solvers.matching import Matches, match, overlaps, sharing_gains

OUTPUTS = 4
"""For each surface and user, logits of: the surface's share, the power sent through it, the power
sent directly, and how hard other beams avoid the user. Any more set the `levels`."""


class Equivariant(Formulation[Matches]):
    """One step, in which the policy offers several designs and the best on the known channel wins.

    Gradients cannot cross the valley between two assignments, so proposals come to cover several.
    """

    family: ClassVar[Literal["equivariant"]] = "equivariant"
    inputs: ClassVar[Inputs] = "nodes"
    fixed_by_policy: ClassVar[tuple[str, ...]] = ("proposals",)

    proposals: int
    power_spread_db: float

    @override
    def actions(self) -> Continuous:
        return Continuous(self.proposals * (OUTPUTS + self.levels))

    @override
    def training_draw(
        self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Draw]
    ) -> tuple[Draw, PRNGKeyArray]:
        """Each episode has its own SNR, within ``power_spread_db``."""
        draw_key, power_key = jax.random.split(key)
        gain = db_to_amplitude(self.power_spread_db * jax.random.uniform(power_key, minval=-1))
        true, estimate = draw(draw_key)
        return Draw(true.amplified(gain), estimate and estimate.amplified(gain)), key

    @override
    def view(self, key: PRNGKeyArray, problem: Problem) -> Matches:
        return match(problem)

    @override
    def observe(self, problem: Problem, view: Matches) -> Nodes:
        return _nodes(problem, view)

    @override
    def decode(self, problem: Problem, view: Matches, action: Array) -> Design:
        proposals = action.reshape(*action.shape[:2], self.proposals, -1)
        shares = jax.vmap(_shares, (None, 2))(problem, proposals)
        designs = jax.vmap(lambda one: shared_design(problem, view, one, self.focus_steps))(shares)
        best = jax.vmap(problem.merit)(designs).argmax()
        return jax.tree.map(lambda leaf: leaf[best], designs)


def _nodes(problem: Problem, matches: Matches) -> Nodes:
    direct, (surfaces, users) = problem.channels.direct, matches.gains.shape
    weights = problem.priorities / problem.priorities.mean()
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
    return Nodes(
        jnp.stack(jnp.broadcast_arrays(*nodes), -1),
        jnp.stack(jnp.broadcast_arrays(*row_ties), 1) * (1 - jnp.eye(users)),
        jnp.broadcast_to(column_ties, (users, 1, surfaces, surfaces)),
    )


def _shares(problem: Problem, action: Float[Array, "surfaces users outputs"]) -> Shares:
    pointing, through, directly, care = jnp.unstack(action[..., :OUTPUTS], axis=-1)
    # Power follows the surfaces, so that turning one to another user is a single change.
    reach = jnp.log(jnp.tanh(abs2(problem.channels.direct).sum(1)) + 1e-12)
    routes = jnp.vstack([jax.nn.log_softmax(pointing) + through, reach + directly.mean(0)])
    shares = jax.nn.softmax(jax.nn.logsumexp(routes, 0))
    # An uncertain channel calls for beams that trust their nulls less than the power suggests.
    regard = shares * jnp.exp(3 * jnp.tanh(care.mean(0) / 3))
    levels = jax.nn.sigmoid(2 * action[..., OUTPUTS:].mean((0, 1)))
    return Shares(jax.nn.softmax(pointing), shares, regard).at_levels(levels)
