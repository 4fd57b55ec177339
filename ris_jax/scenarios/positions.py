"""The filter that is told the true model: a posterior over each user's position."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ris_jax.physics import abs2, matmul, mixtures, normalize
from ris_jax.solvers.estimators import MixtureFilter, leading_probes

POSITIONS = 2048
GAIN_SPREAD = 1e-3


def position_filter(model: Any, key: PRNGKeyArray) -> MixtureFilter:
    """From a `Rician` scenario. Each position's line of sight is a signature."""
    keys = jax.random.split(key, -(-POSITIONS // model.users))
    positions = jax.lax.collapse(jax.vmap(model.place_users)(keys), 0, 2)
    sight, (direct, first, second) = model.line_of_sight(positions), model.amplitudes(positions)
    beams = normalize(sight.bs_ris[:, 0], 1)
    signatures = sight.ris_user * jnp.sum(sight.bs_ris * beams.conj()[:, None], -1)[:, None]
    signatures = signatures.astype(complex) * model.antennas**-0.5

    # Each hop's share of line of sight.
    near, far = (factor / (1 + factor) for factor in (model.bs_ris_factor, model.ris_user_factor))
    powers = (model.gain * first * second).mT ** 2 * model.efficiency**0
    gains = jnp.sqrt(powers * near * far * model.antennas)
    on_beam = near * (1 - far) * model.antennas + 1 - near
    alike = model.user_positions is None and len(model.user_regions or ()) < 2
    owners = jnp.tile(jnp.eye(model.users), len(keys))
    mixture = mixtures.Mixture(
        beams,
        mixtures.parts_of(signatures),
        jnp.zeros_like(gains) + (0 if alike else jnp.log(owners)),
        gains.astype(complex),
        GAIN_SPREAD * powers,
        model.direct_link * jnp.mean((model.gain * direct) ** 2),
        on_beam * powers.mean((1, 2)),
        jnp.full(len(beams), (1 - near) / on_beam),
    )
    paths = jax.lax.collapse((gains.mT * signatures).swapaxes(0, 1), 1)
    paths -= paths.mean(0)
    listener = MixtureFilter(model.sounding, key)
    return MixtureFilter(
        model.sounding, key, (mixture, leading_probes(listener, matmul(paths.T, paths.conj())))
    )
