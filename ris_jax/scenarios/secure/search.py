"""A rule that looks for a good beam with the agent's own observations and turns."""

from collections.abc import Mapping

import jax.numpy as jnp
from jaxtyping import Array

from ris_jax.physics import power_to_db
from ris_jax.scenarios.secure.cell import Cell
from ris_jax.scenarios.secure.features import Features

OPTIONS = {
    "stride": (1, 2, 5),
    "edge_deg": (30, 40, 55),
    "centre_deg": (-20, -10, 0, 10, 20),
    "near_db": (-20, -18, -16, -13, -10),
    "good_db": (-10, -8, -6, -5, -4),
    "best_db": (-8, -6, -5, -4, -2),
    "passed": (0.15, 0.3, 0.6),
    "enough_reward": (7, 9, 11, 13, 100),
}
"""Gains are relative to that of a beam that points straight at a user."""
WORSE_DB = 1.0


def choose_turn(cell: Cell, settings: Mapping[str, Array], seen: Features) -> Array:
    """Sweep, slow down near a user, turn back after passing one, and hold the best beam.

    It gives the number of the allowed turn that is nearest to the one that it wants.
    """
    gain_db = seen.beam_gain_db - power_to_db(jnp.asarray(cell.antennas * cell.elements**2.0))
    off_centre = seen.beam_angle_deg - settings["centre_deg"]
    inward = jnp.where(off_centre > 0, -1, 1)
    onward = jnp.where(seen.tried_balance == 0, inward, -jnp.sign(seen.tried_balance))
    onward = jnp.where(jnp.abs(seen.last_turn_beams) > 1, jnp.sign(seen.last_turn_beams), onward)
    outside = jnp.abs(off_centre) > settings["edge_deg"]
    passed = jnp.abs(seen.overshoot) > settings["passed"]
    peak_db, leap = gain_db + seen.peak_excess_db, max(map(abs, cell.turns))
    content = (gain_db > settings["best_db"]) | (
        seen.beam_reward_bps_hz > settings["enough_reward"]
    )
    rules = [
        (content & (gain_db > settings["good_db"]), 0),
        (
            passed & (peak_db > settings["near_db"]) & (jnp.abs(seen.last_turn_beams) > 1),
            jnp.sign(seen.overshoot),
        ),
        (
            (peak_db > settings["good_db"]) & (seen.peak_excess_db > WORSE_DB),
            seen.peak_offset_beams,
        ),
        ((gain_db > settings["good_db"]) & ((seen.beam_visits > 1) | passed), 0),
        (gain_db > settings["near_db"], onward),
        (outside, inward * leap),
    ]
    conditions, answers = zip(*rules, strict=True)
    wanted = jnp.select(conditions, answers, onward * settings["stride"])
    turns = jnp.array(cell.turns)
    return jnp.argmin(jnp.abs(turns - wanted) + 0.5 * (turns == 0) * (wanted != 0))
