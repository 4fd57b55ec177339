"""The filter that is told the true model: a posterior over each user's position."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.physics import Channels, abs2, matmul, mixtures, normalize
from ris_jax.scenarios.downlink.pilots import listening
from ris_jax.scenarios.downlink.tracking import tracker, with_room
from ris_jax.solvers import Sounding
from ris_jax.solvers.estimators import MixtureFilter, leading_probes
from ris_jax.solvers.trackers import MixtureTracker

POSITIONS = 2048
GAIN_SPREAD = 1e-3


class Geometric(Protocol):
    """What the filter is told."""

    @property
    def sounding(self) -> Sounding: ...
    @property
    def gain(self) -> Array: ...
    @property
    def users_alike(self) -> bool: ...
    @property
    def sight_shares(self) -> tuple[float, float]: ...
    @property
    def direct_link(self) -> bool: ...
    def place_users(self, key: PRNGKeyArray) -> Array: ...
    def line_of_sight(self, users: Array) -> Channels: ...
    def amplitudes(self, users: Array) -> tuple[Array, Array, Array]: ...


def places(model: Geometric, key: PRNGKeyArray) -> Array:
    """Where users may be: those of some draws, one draw after another."""
    users = len(jax.eval_shape(model.place_users, key))
    keys = jax.random.split(key, -(-POSITIONS // users))
    return jax.lax.collapse(jax.vmap(model.place_users)(keys), 0, 2)


def position_filter(model: Geometric, key: PRNGKeyArray) -> MixtureFilter:
    """Each position's line of sight is a signature of the mixture."""
    sounding = model.sounding
    users, antennas = sounding.problem.channels.direct.shape
    positions = places(model, key)
    sight, (direct, first, second) = model.line_of_sight(positions), model.amplitudes(positions)
    beams = normalize(sight.bs_ris[:, 0], 1)
    arriving = jnp.sum(sight.bs_ris * beams.conj()[:, None], -1) * antennas**-0.5
    signatures = sight.ris_user * arriving[:, None]

    near, far = model.sight_shares
    powers = (model.gain * first * second).mT ** 2
    gains = jnp.sqrt(powers * near * far * antennas)
    on_beam = near * (1 - far) * antennas + 1 - near
    owners = 1.0 if model.users_alike else jnp.tile(jnp.eye(users), len(positions) // users)
    mixture = mixtures.Mixture(
        beams,
        mixtures.parts_of(signatures),
        jnp.zeros_like(gains) + jnp.log(owners),
        gains.astype(complex),
        GAIN_SPREAD * powers,
        model.direct_link * jnp.mean((model.gain * direct) ** 2),
        on_beam * powers.mean((1, 2)),
        jnp.full(len(beams), (1 - near) / jnp.maximum(on_beam, 1e-9)),
    )
    paths = jax.lax.collapse((gains.mT * signatures).swapaxes(0, 1), 1)
    paths -= paths.mean(0)
    probes = leading_probes(sounding, matmul(paths.T, paths.conj()))
    return MixtureFilter(sounding, key, (mixture, probes))


def position_tracker(model: Any, key: PRNGKeyArray) -> MixtureTracker:
    """The same filter, blurred by a step of the users' motion after each frame."""
    positions, prior = places(model, key), position_filter(model, key).prior
    squared = jnp.sum((positions[:, None] - positions) ** 2, -1)
    if not model.users_alike:
        owner = jnp.arange(len(positions)) % model.users
        squared = jnp.where(owner[:, None] == owner, squared, 1e12)
    distances = squared / (model.step_m**2 + 1e-6)
    listener = MixtureTracker(model.sounding, key, (*prior, distances))
    return with_room(model, listener, int(max(MixtureTracker.options["opening"])))


@jax.jit
def lit_places(model: Any, reflections: Array) -> Array:
    """For each reflection, the place among the users' toward which the surfaces gain most."""
    positions = places(model, jax.random.key(0))
    sight = model.line_of_sight(positions)
    sight = sight._replace(direct=0 * sight.direct)
    mounted = model.surface

    def lit(reflection: Array) -> Array:
        views = mounted.coefficients(reflection, model.users).swapaxes(0, 1)[:, :, None]
        return positions[abs2(jax.vmap(sight.through)(views)).sum(-1).max(0).argmax()]

    return jax.lax.map(lit, reflections)


FILTER, TRACKER = listening(position_filter, {}), tracker(position_tracker, MixtureTracker.options)
