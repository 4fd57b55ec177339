"""Pilots on moving users: a listener's way through an episode, and the baselines that track."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Observation, Strategy, Timestep
from ris_jax.scenarios.base import WithPrior
from ris_jax.scenarios.downlink import frames, pilots
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.frames import Episode, Track
from ris_jax.scenarios.downlink.methods import as_design
from ris_jax.solvers import Design, Listener
from ris_jax.solvers.beams import BeamSearch, Neighbours, Sweep
from ris_jax.solvers.listening import Options, exchange
from ris_jax.solvers.trackers import Anew, Kalman

ON_BEAMS = ("sweep", "neighbours")
MOST_PROBES = 48
OPENING_PROBES, OPENING_SHARE = 6, 4
"""What a policy with memory spends on finding the users, within a quarter of the first block."""


def with_room[Own: Listener](cell: Cell, listener: Own, probes: int = MOST_PROBES) -> Own:
    """Where pilots are paid for, a method may spend any number. Where not, `pilots` is the most."""
    if not cell.block_symbols:
        return listener
    probes = min(probes, (cell.block_symbols - 1) // cell.users)
    sounding = dataclasses.replace(listener.sounding, probes=probes)
    return dataclasses.replace(listener, sounding=sounding)


def one_frame(
    cell: Cell, listener: Listener, key: PRNGKeyArray, episode: Episode, memory: Any
) -> tuple[Any, Design, Any]:
    """What the listener has then heard, its design, and the pilots that it spent."""
    probes, room = listener.spends(memory), listener.sounding.probes
    probes = min(probes, room) if isinstance(probes, int) else jnp.clip(probes, 0, room).astype(int)
    true = frames.problem_in(cell, episode, probes * cell.users)
    heard = exchange(key, true, listener, memory, probes)
    told = listener.sounding.problem._replace(airtime=true.airtime)
    paid = dataclasses.replace(
        listener, sounding=dataclasses.replace(listener.sounding, problem=told)
    )
    design = paid.design(jax.random.split(key, 3)[2], heard)
    return heard, as_design(type(listener).__name__, design, true), probes * cell.users


def reward(cell: Cell, episode: Episode, design: Design, spent: Any) -> Array:
    """The objective in this frame, net of the pilots `spent`."""
    return cell.objective.guide(frames.problem_in(cell, episode, spent).report(design))


def track(
    cell: Cell, listener: Listener, key: PRNGKeyArray, episode: Episode, memory: Any = None
) -> Track:
    """Its designs through one episode, which begins with this memory or with no knowledge."""

    def frame(memory: Any, now: Episode, key: PRNGKeyArray) -> tuple[Any, Track]:
        heard, design, spent = one_frame(cell, listener, key, now, memory)
        return listener.age(heard, design), frames.record(cell, now, design, spent)

    keys = jax.random.split(key, cell.frames or 1)
    return frames.over_frames(
        cell, frame, listener.start() if memory is None else memory, episode, keys
    )


def tracker(
    build: Callable[[Any, PRNGKeyArray], Listener], options: Options, draws: int = 64
) -> WithPrior:
    """The method whose listener `build` makes from the scenario."""
    return WithPrior(build, _apply, options, draws)


def tracking(kind: type[Listener]) -> WithPrior:
    """The method of a class of listener. One that says what it `spends` gets room to choose."""

    def build(cell: Cell, key: PRNGKeyArray) -> Listener:
        listener = pilots.learned(kind, cell, key)
        return listener if kind.spends is Listener.spends else with_room(cell, listener)

    # Beams cost little to try, and their many settings need more draws to tell apart.
    return tracker(build, kind.options, 256 if issubclass(kind, BeamSearch) else 64)


def environment(cell: Cell) -> Environment:
    """For a policy with memory: a step is one frame."""
    still = pilots.environment(cell)
    assert still.probing
    probing = still.probing._replace(frames=cell.frames)
    return still._replace(reset=_reset, step=_step, one_step=False, probing=probing)


def follow(cell: Cell, strategy: Strategy, key: PRNGKeyArray, episode: Episode) -> Track:
    """The track of a policy with memory. Where pilots are paid for, frame 0 gets more rounds."""
    listener, each = pilots.Following(cell.sounding, key, strategy), cell.pilots or 1
    affordable = (cell.block_symbols or 0) // OPENING_SHARE // each
    extra = min(-(-OPENING_PROBES // listener.sounding.probes), affordable) - 1
    if extra < 1:
        return track(cell, listener, key, episode)

    def listen(memory: Any, key: PRNGKeyArray) -> tuple[Any, None]:
        heard, design, _ = one_frame(cell, listener, key, episode, memory)
        return listener.age(heard, design), None

    keys = jax.random.split(jax.random.fold_in(key, frames.MOTION_STREAM), extra)
    found = track(cell, listener, key, episode, jax.lax.scan(listen, listener.start(), keys)[0])
    return found._replace(pilots=found.pilots.at[0].add(extra * each))


def _apply(
    listener: Listener, settings: Mapping[str, Array], cell: Cell, keys: Array, episodes: Episode
) -> Track:
    return jax.vmap(functools.partial(track, cell, listener.tuned(settings)))(keys, episodes)


def _reset(key: PRNGKeyArray, cell: Cell) -> tuple[Episode, Observation]:
    return frames.begin(cell, key), pilots.briefing(cell)


def _step(
    key: PRNGKeyArray, episode: Episode, action: tuple[Strategy, Any], cell: Cell
) -> tuple[Episode, Timestep]:
    listener = pilots.Following(cell.sounding, key, action[0])
    heard, design, spent = one_frame(cell, listener, key, episode, action[1])
    after, seen = frames.later(cell, episode), Observation(listener.age(heard, design))
    earned = reward(cell, episode, design, spent)
    return after, Timestep(seen, earned, jnp.array(False), after.frame >= (cell.frames or 1))


_KINDS = pilots.KINDS | {"anew": Anew, "kalman": Kalman, "sweep": Sweep, "neighbours": Neighbours}
TRACKERS = {name: tracking(kind) for name, kind in _KINDS.items()}
