"""Ways to set the surface that need no trained policy. Each gives a reflection for every step."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Int, PRNGKeyArray

from ris_jax.physics import Channels, matmul, random_reflection
from ris_jax.scenarios.secure import link
from ris_jax.scenarios.secure.cell import Cell

type Schedule = Complex[Array, "steps elements"]

BANDIT_ROUND = 32
"""Episodes that the bandit plays side by side."""


def random_phases(cell: Cell, key: PRNGKeyArray, layout: link.Layout) -> Schedule:
    """Fresh uniform phases at every step."""
    return random_reflection(key, (cell.episode_steps, cell.elements), cell.bits)


def best_beam(cell: Cell, key: PRNGKeyArray, layout: link.Layout) -> Schedule:
    """The beam with this layout's best mean reward, over scattering that it is not scored on."""
    sight = link.line_of_sight(cell, layout)
    beams = jax.vmap(link.beam_reflection, (None, 0))(cell, jnp.arange(cell.elements))

    def add_draw(total: Array, key: PRNGKeyArray) -> tuple[Array, None]:
        (direct, bs_ris, ris_user), error = link.fade(cell, key, sight)
        # The channel is linear in the reflection, so one product gives it for every beam.
        through = ris_user[0, :, None] * bs_ris[0].T
        h = direct[..., None] + matmul(through, beams.T)
        return total + jax.vmap(link.serve, (None, 2, None))(cell, h, error).reward, None

    keys = jax.random.split(key, cell.best_beam_draws)
    total, _ = jax.lax.scan(add_draw, jnp.zeros(cell.elements), keys)
    return _hold(cell, total.argmax())


def train_bandit(cell: Cell, key: PRNGKeyArray) -> Int[Array, " rounds"]:
    """The greedy beam after each round of epsilon-greedy play on fresh layouts.

    The bandit sees rewards alone. Its arms are the DFT beams, valued by their mean reward over all
    episodes so far; an untried arm is tried first.
    """

    def play(tally: Array, key: PRNGKeyArray) -> tuple[Array, Array]:
        layout_key, key = jax.random.split(key)
        layouts = jax.vmap(link.draw_layout, (None, 0))(
            cell, jax.random.split(layout_key, BANDIT_ROUND)
        )
        sights = jax.vmap(link.line_of_sight, (None, 0))(cell, layouts)

        def step(tally: Array, key: PRNGKeyArray) -> tuple[Array, None]:
            keys = jax.random.split(key, BANDIT_ROUND)
            beams, rewards = jax.vmap(pull, (0, 0, None))(keys, sights, greedy(tally))
            return tally.at[0, beams].add(rewards).at[1, beams].add(1), None

        tally, _ = jax.lax.scan(step, tally, jax.random.split(key, cell.episode_steps))
        return tally, greedy(tally)

    def greedy(tally: Array) -> Array:
        total, count = tally
        return jnp.where(count > 0, total / jnp.maximum(count, 1), jnp.inf).argmax()

    def pull(key: PRNGKeyArray, sight: Channels, best: Array) -> tuple[Array, Array]:
        coin_key, beam_key, fading_key = jax.random.split(key, 3)
        explore = jax.random.bernoulli(coin_key, cell.bandit_epsilon)
        beam = jnp.where(explore, jax.random.randint(beam_key, (), 0, cell.elements), best)
        fading = link.fade(cell, fading_key, sight)
        return beam, link.transmit(cell, fading, link.beam_reflection(cell, beam)).reward

    keys = jax.random.split(key, -(-cell.bandit_episodes // BANDIT_ROUND))
    return jax.lax.scan(play, jnp.zeros((2, cell.elements)), keys)[1]


def bandit(cell: Cell, key: PRNGKeyArray, layout: link.Layout) -> Schedule:
    """The trained bandit's greedy beam. Like an agent, it is scored without exploration."""
    # The training key is not the draw's, so one bandit serves every draw of a batch.
    return _hold(cell, train_bandit(cell, jax.random.key(cell.bandit_seed))[-1])


def _hold(cell: Cell, beam: Array) -> Schedule:
    return jnp.tile(link.beam_reflection(cell, beam), (cell.episode_steps, 1))
