"""The structured formulation for moving users: steer the held beam, and decide what to probe.

The agent drives the same `BeamSearch` as the rules do, and sees only what that has measured.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Policy, Timestep
from ris_jax.fields import InputError
from ris_jax.scenarios.downlink import frames, pilots, tracking
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.frames import Episode, Track
from ris_jax.solvers import Design
from ris_jax.solvers.beams import COMPASS, BeamSearch, Coverage, Effort, Findings

TURNS = {"hold": (0, 0)} | dict(zip(("right", "up", "left", "down"), COMPASS, strict=True))
TURN_BEAMS = 0.15
LOOKS = {"no look": Effort(), "check": Effort(check=1)}
LOOKS |= {f"try {count} near": Effort(near=count) for count in (1, 2, 4)}
LOOKS |= {"try 2 at the rival": Effort(rival=2)}
SCANS = (0, 1, 4, 16)
MOST_NEAR, MOST_RIVAL = 4, 2
COVERAGE_SEED = 2**31
"""No run has this seed, so the draws behind the scan are no test draws."""
DRIFT_RATE, LEAST_DB = 0.25, -20.0


class Features(NamedTuple):
    """Gains are in dB above the usual gain of a best user, and directions in beams."""

    gain_db: Array
    gain_change_db: Array
    below_peak_db: Array
    """Of the held beam, below its recent best."""
    beam_age_frames: Array
    """Since it was last measured."""
    across_beams: Array
    up_beams: Array
    drift_across_beams: Array
    drift_up_beams: Array
    """Its recent motion in a frame."""
    jump_beams: Array
    """How far it moved in the last frame."""
    rival_excess_db: Array
    rival_age_frames: Array
    """Of the best beam known for the second user."""
    unscanned_share: Array
    """Of the scan's beams, those not yet tried in this episode."""


class State(NamedTuple):
    """An episode under way."""

    episode: Episode
    coverage: Coverage
    findings: Findings
    seen: Float[Array, " features"]


def require_one_surface(cell: Cell, who: str) -> None:
    """Refuse several."""
    if cell.surfaces > 1:
        raise InputError(f"{who} steers the beam of one surface, not of {cell.surfaces}")


def environment(cell: Cell, discrete: bool) -> Environment:
    """A step is one frame."""
    require_one_surface(cell, "every agent but direct")
    names = (*TURNS, *LOOKS, *(f"scan {count}" for count in SCANS))
    if not discrete:
        names = ("turn_across", "turn_up", "scan", "check", "near", "rival")
    return Environment(
        _reset,
        functools.partial(_step, discrete),
        Discrete((len(TURNS), len(LOOKS), len(SCANS))) if discrete else Continuous(len(names)),
        feature_names=Features._fields,
        action_names=names,
    )


def follow(
    cell: Cell, discrete: bool, policy: Policy, key: PRNGKeyArray, episode: Episode
) -> Track:
    """The track of a policy, through the steps that train it."""

    def frame(state: State, key: PRNGKeyArray) -> tuple[State, Track]:
        action = policy(jax.random.fold_in(key, frames.MOTION_STREAM), Observation(state.seen))
        return _act(discrete, key, state, action, cell)

    return jax.lax.scan(frame, _begin(cell, episode), jax.random.split(key, cell.frames or 1))[1]


def _search(cell: Cell, coverage: Coverage) -> BeamSearch:
    search = BeamSearch(cell.sounding, jax.random.key(0), coverage)
    return tracking.with_room(cell, search, max(SCANS) + 1 + MOST_NEAR + MOST_RIVAL)


def _begin(cell: Cell, episode: Episode) -> State:
    # It depends on no episode, so a batch of them works it out once.
    coverage = pilots.learned(BeamSearch, cell, jax.random.key(np.uint32(COVERAGE_SEED))).prior
    search = _search(cell, coverage)
    blank = search.start()
    before = jnp.zeros(len(Features._fields)).at[0].set(LEAST_DB)
    return State(episode, coverage, blank, _observe(search, blank, Features(*before)))


def _reset(key: PRNGKeyArray, cell: Cell) -> tuple[State, Observation]:
    state = _begin(cell, frames.begin(cell, key))
    return state, Observation(state.seen)


def _step(
    discrete: bool, key: PRNGKeyArray, state: State, action: Array, cell: Cell
) -> tuple[State, Timestep]:
    after, done = _act(discrete, key, state, action, cell)
    earned = tracking.reward(cell, state.episode, Design(*done[:2]), done.pilots)
    out_of_time = after.episode.frame >= (cell.frames or 1)
    return after, Timestep(Observation(after.seen), earned, jnp.array(False), out_of_time)


def _act(
    discrete: bool, key: PRNGKeyArray, state: State, action: Array, cell: Cell
) -> tuple[State, Track]:
    search, findings, (turn, effort) = (
        _search(cell, state.coverage),
        state.findings,
        _decode(discrete, action),
    )
    directions = findings.directions.at[search.ranked(findings)[0]].add(TURN_BEAMS * turn)
    findings = search.planned(findings._replace(directions=directions), effort)
    heard, design, spent = tracking.one_frame(cell, search, key, state.episode, findings)
    seen = _observe(search, heard, Features(*state.seen))
    after = State(
        frames.later(cell, state.episode), state.coverage, search.age(heard, design), seen
    )
    return after, frames.record(cell, state.episode, design, spent)


def _decode(discrete: bool, action: Array) -> tuple[Array, Effort]:
    if discrete:
        turn, look, scan = action
        effort = Effort(*jnp.array(list(LOOKS.values()))[look])
        return jnp.array(np.array(list(TURNS.values())))[turn], effort._replace(
            scan=jnp.array(SCANS)[scan]
        )
    scan, check, near, rival = (action[2:] + 1) / 2
    counts = (max(SCANS) + 1) ** scan**2 - 1, check**2, MOST_NEAR * near**2, MOST_RIVAL * rival**3
    return action[:2], Effort(*jnp.round(jnp.stack(counts)))


def _observe(search: BeamSearch, heard: Findings, last: Features) -> Array:
    held, rival = search.ranked(heard).at[jnp.arange(2)].get(mode="clip")
    gains_db = jnp.maximum(heard.gains_db - search.prior.usual_db, LEAST_DB)
    across, up = place = search.wrapped(heard.directions[held])
    moved = place - jnp.stack([last.across_beams, last.up_beams])
    jump, change_db = jnp.linalg.norm(moved + 1e-9), gains_db[held] - last.gain_db
    drift = jnp.stack([last.drift_across_beams, last.drift_up_beams])
    drift = jnp.where(jump < 1, drift + DRIFT_RATE * (moved - drift), 0)
    features = Features(
        gain_db=gains_db[held],
        gain_change_db=jnp.clip(change_db, -3, 3),
        below_peak_db=jnp.maximum((1 - DRIFT_RATE) * last.below_peak_db - change_db, 0),
        beam_age_frames=jnp.minimum(heard.ages[held], 10),
        across_beams=across,
        up_beams=up,
        drift_across_beams=drift[0],
        drift_up_beams=drift[1],
        jump_beams=jnp.minimum(jump, 1),
        rival_excess_db=gains_db[rival] - gains_db[held],
        rival_age_frames=jnp.minimum(heard.ages[rival], 20),
        unscanned_share=jnp.maximum(1 - heard.scanned / search.setting("beams"), 0),
    )
    return jnp.stack(features).astype(float)
