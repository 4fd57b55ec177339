"""The filter that is told the true model: a posterior over each user's position."""

from typing import Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.physics import Channels, matmul, mixtures, normalize
from ris_jax.scenarios.downlink.pilots import Probed
from ris_jax.solvers.estimators import MixtureFilter, leading_probes

POSITIONS = 2048
GAIN_SPREAD = 1e-3


class Geometric(Probed, Protocol):
    """What the filter is told."""

    @property
    def users_alike(self) -> bool: ...
    @property
    def sight_shares(self) -> tuple[float, float, float]: ...
    @property
    def direct_link(self) -> bool: ...
    def place_users(self, key: PRNGKeyArray) -> Array: ...
    def line_of_sight(self, users: Array) -> Channels: ...
    def amplitudes(self, users: Array) -> tuple[Array, Array, Array]: ...


def position_filter(model: Geometric, key: PRNGKeyArray) -> MixtureFilter:
    """Each position's line of sight is a signature of the mixture."""
    sounding = model.sounding
    users, antennas = sounding.problem.channels.direct.shape
    keys = jax.random.split(key, -(-POSITIONS // users))
    positions = jax.lax.collapse(jax.vmap(model.place_users)(keys), 0, 2)
    sight, (direct, first, second) = model.line_of_sight(positions), model.amplitudes(positions)
    beams = normalize(sight.bs_ris[:, 0], 1)
    arriving = jnp.sum(sight.bs_ris * beams.conj()[:, None], -1) * antennas**-0.5
    signatures = sight.ris_user * arriving[:, None]

    _, near, far = model.sight_shares
    powers = (model.gain * first * second).mT ** 2
    gains = jnp.sqrt(powers * near * far * antennas)
    on_beam = near * (1 - far) * antennas + 1 - near
    owners = 1.0 if model.users_alike else jnp.tile(jnp.eye(users), len(keys))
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
