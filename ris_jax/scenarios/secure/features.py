"""What the agent sees: only things that the base station measures, is told, or remembers."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ris_jax.physics import abs2, normalize, power_to_db
from ris_jax.scenarios.secure import link
from ris_jax.scenarios.secure.cell import Cell

NEAR_BEAMS, AROUND_BEAMS = 3, 6
"""How far to each side `gain_balance_db` and `tried_balance` look."""


class Features(NamedTuple):
    """The structured observation. A gain is a user's estimated ``‖h‖²``; ahead is toward +y."""

    reward_bps_hz: Array
    reward_change_bps_hz: Array
    sum_rate_bps_hz: Array
    strong_gain_db: Array
    weak_gain_db: Array
    last_turn_beams: Array
    beam_angle_deg: Array
    beam_visits: Array
    """Measurements of the current beam in this episode."""
    beam_reward_bps_hz: Array
    """Their mean reward."""
    beam_gain_db: Array
    """Their mean strongest gain."""
    peak_excess_db: Array
    """By how much the strongest beam tried exceeds the current one."""
    peak_offset_beams: Array
    """The turn that leads back to that beam."""
    gain_balance_db: Array
    """Gain above the background on the near beams tried ahead, less that on those behind."""
    tried_balance: Array
    """Beams tried around here that lie ahead, less those behind."""
    channel_similarity: Array
    """Correlation of this estimate with the last. It turns negative when a turn passes a user."""
    overshoot: Array
    """That negative part, signed like the turn that would undo the last one."""


class Memory(NamedTuple):
    """What the base station keeps within an episode."""

    last: link.Outcome
    totals: Float[Array, "3 beams"]
    """For each beam: visits, and the sums of their rewards and strongest gains."""


def names(cell: Cell) -> tuple[str, ...]:
    """The name of each entry of the observation."""
    if cell.formulation == "structured":
        return Features._fields
    users, antennas = range(cell.users), range(cell.antennas)
    entries = [f"h_user{user}_ant{antenna}" for user in users for antenna in antennas]
    entries += [f"element{element}" for element in range(cell.elements)]
    return tuple(f"{entry}_{part}" for entry in entries for part in ("re", "im"))


def first_memory(cell: Cell, outcome: link.Outcome) -> Memory:
    """The memory to which an episode's first measurement, `outcome`, is no change."""
    return Memory(outcome, jnp.zeros((3, cell.elements)))


def observe(
    cell: Cell, memory: Memory, beam: Array, turn: Array, outcome: link.Outcome
) -> tuple[Memory, Float[Array, " features"]]:
    """The memory and the observation after `turn` led to `beam`, and `outcome` was measured."""
    if cell.formulation == "paper":
        entries = jnp.append(outcome.estimate, link.beam_reflection(cell, beam))
        return memory, jnp.stack([entries.real, entries.imag], 1).ravel()

    beams = cell.elements
    offsets = (jnp.arange(beams) - beam + beams // 2) % beams - beams // 2
    user_gains_db = power_to_db(abs2(outcome.estimate).sum(1) + 1e-12)
    measured = jnp.stack([1, outcome.reward, user_gains_db.max()])
    totals = memory.totals + jnp.where(offsets == 0, measured[:, None], 0)
    visits, reward_sum, gain_sum_db = totals[:, beam]
    tried = totals[0] > 0
    gains_db = jnp.where(tried, totals[2] / jnp.maximum(totals[0], 1), -jnp.inf)
    # Half of the gain that random phases give on average.
    background_db = 10 * math.log10(cell.antennas * beams / 2)
    similarity = jnp.sum(normalize(memory.last.estimate).conj() * normalize(outcome.estimate)).real

    def balance(values: Array, reach: int) -> Array:
        return jnp.where(jnp.abs(offsets) <= reach, jnp.sign(offsets) * values, 0).sum()

    features = Features(
        reward_bps_hz=outcome.reward,
        reward_change_bps_hz=outcome.reward - memory.last.reward,
        sum_rate_bps_hz=outcome.rates.sum(),
        strong_gain_db=user_gains_db.max(),
        weak_gain_db=user_gains_db.min(),
        last_turn_beams=turn,
        beam_angle_deg=link.beam_angle_deg(cell, beam),
        beam_visits=visits,
        beam_reward_bps_hz=reward_sum / visits,
        beam_gain_db=gain_sum_db / visits,
        peak_excess_db=gains_db.max() - gains_db[beam],
        peak_offset_beams=offsets[gains_db.argmax()],
        gain_balance_db=balance(jnp.maximum(gains_db - background_db, 0), NEAR_BEAMS),
        tried_balance=balance(tried, AROUND_BEAMS),
        channel_similarity=similarity,
        overshoot=jnp.sign(turn) * jnp.minimum(similarity, 0),
    )
    return Memory(outcome, totals), jnp.stack(features)
