"""The mean rate at any place. Solvers and plots read it; an import contract keeps training out."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.physics.surface import random_reflection
from ris_jax.scenarios.uav.links import rates_at, steady_gains, surface_gains
from ris_jax.scenarios.uav.site import Site

PHASE_DRAWS, PHASE_STRATA = 16_384, 256
"""Random phases are averaged over one draw from each stratum of a larger sample."""


def mean_secrecy(site: Site, uav: Float[Array, "*batch 3"]) -> Float[Array, "users *batch"]:
    """Each user's secrecy rate at the given positions, averaged over random phases."""

    def for_user(user: Array) -> Array:
        if site.phases == "random":
            total, _ = jax.lax.scan(
                lambda total, gains: (total + rates_at(site, flat, user, gains).secrecy, None),
                jnp.zeros(len(flat)),
                _typical_random_gains(site, user),
            )
            return total / PHASE_STRATA
        # Batches bound the memory that the sums over elements take.
        gains = jax.lax.map(lambda at: steady_gains(site, at, user), flat, batch_size=1024)
        return rates_at(site, flat, user, gains).secrecy

    flat = uav.reshape(-1, 3)
    return jax.lax.map(for_user, jnp.arange(site.user_count)).reshape(-1, *uav.shape[:-1])


def secrecy_map(site: Site) -> Float[Array, "users levels columns rows"]:
    """`mean_secrecy` in every cell."""
    return mean_secrecy(site, site.grid.every_position())


def _typical_random_gains(site: Site, user: Array) -> tuple[Array, Array]:
    # Uniform phases absorb the UAV's direction, so one sample serves every position.
    def draw(key: PRNGKeyArray) -> tuple[Array, Array]:
        reflection = random_reflection(key, (site.elements,), site.bits)
        return surface_gains(site, reflection, site.grid.position(site.grid.start), user)

    keys = jax.random.split(jax.random.key(0), PHASE_DRAWS)
    served, spy = jax.lax.map(draw, keys, batch_size=PHASE_STRATA)
    stride = PHASE_DRAWS // PHASE_STRATA
    chosen = jnp.argsort(jnp.arctan2(served, spy))[stride // 2 :: stride]
    return served[chosen], spy[chosen]
