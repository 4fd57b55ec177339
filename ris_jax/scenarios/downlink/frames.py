"""An episode of moving users. Its channels are made frame by frame, and never stored."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ris_jax.physics.channels import AnyChannels
from ris_jax.scenarios.base import Method, per_draw
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.solvers import Design, Problem
from ris_jax.solvers.listening import quickly_solved

BY_FRAME = "by_frame"
"""The score that holds the first metric in each frame."""
MOTION_STREAM = 2**16


class Episode(NamedTuple):
    """A channel model's state in some frame, and the key that decides all later ones."""

    state: Any
    key: PRNGKeyArray
    frame: Int[Array, ""]


class Track(NamedTuple):
    """A design for each frame, the pilots that it took, and where the users then were."""

    precoder: Array
    reflection: Array
    pilots: Int[Array, "*frames"]
    positions: Float[Array, "*frames users 3"] | None


@jax.jit
def begin(cell: Cell, key: PRNGKeyArray) -> Episode:
    """Frame 0 is the draw that this key gives where nobody moves."""
    state = cell.first_state(jax.random.split(key)[0])
    return Episode(state, jax.random.fold_in(key, MOTION_STREAM), jnp.zeros((), int))


@jax.jit
def later(cell: Cell, episode: Episode) -> Episode:
    """The next frame."""
    state = cell.advance(jax.random.fold_in(episode.key, episode.frame), episode.state)
    return Episode(state, episode.key, episode.frame + 1)


def problem_in(cell: Cell, episode: Episode, pilots: int | Array) -> Problem:
    """This frame's true problem, after so many pilots."""
    return cell.problem(cell.channels_of(episode.state))._replace(airtime=cell.airtime(pilots))


def record(cell: Cell, episode: Episode, design: Design, pilots: int | Array) -> Track:
    """One frame of a track."""
    return Track(*design, jnp.asarray(pilots, int), cell.positions_of(episode.state))


def over_frames[Carry, Each](
    cell: Cell,
    frame: Callable[[Carry, Episode, Any], tuple[Carry, Each]],
    carry: Carry,
    episode: Episode,
    inputs: Any = None,
) -> Each:
    """What ``frame(carry, episode, input)`` gives in each frame, stacked."""

    def one(both: tuple[Carry, Episode], own: Any) -> tuple[tuple[Carry, Episode], Each]:
        carry, each = frame(*both, own)
        return (carry, later(cell, both[1])), each

    return jax.lax.scan(one, (carry, episode), inputs, cell.frames)[1]


@jax.jit
def opening(cell: Cell, episodes: Episode) -> AnyChannels:
    """The channels of stacked episodes in their present frame."""
    return jax.vmap(cell.channels_of)(episodes.state)


@jax.jit
def routes(cell: Cell, episodes: Episode) -> AnyChannels:
    """Those of every frame, ``[episodes, frames, ...]``."""

    def frame(_: None, episode: Episode, __: None) -> tuple[None, AnyChannels]:
        return None, cell.channels_of(episode.state)

    return jax.vmap(functools.partial(over_frames, cell, frame, None))(episodes)


def score(cell: Cell, episode: Episode, track: Track) -> dict[str, Array]:
    """Each metric's mean over the frames."""

    def frame(_: None, episode: Episode, own: Track) -> tuple[None, dict[str, Array]]:
        return None, problem_in(cell, episode, own.pilots).score(Design(*own[:2]))

    each = over_frames(cell, frame, None, episode, track)
    means = {name: values.mean() for name, values in each.items()}
    means |= {"pilots": track.pilots.mean()} if cell.pilots else {}
    return means | {
        "violations": each["violations"].any(),
        BY_FRAME: each[cell.objective.metric.name],
    }


def each_frame(
    cell: Cell,
    design: Callable[[PRNGKeyArray, Draw, Any], Design],
    key: PRNGKeyArray,
    episode: Episode,
    inputs: Any = None,
) -> Track:
    """``design(key, draw, input)`` in each frame. Where others have pilots, it sees no delay."""
    delay = 0 if cell.pilots else cell.csi_delay

    def frame(before: Episode, now: Episode, own: Any) -> tuple[Episode, Track]:
        error_key = jax.random.fold_in(jax.random.fold_in(before.key, before.frame), MOTION_STREAM)
        draw = cell.late(error_key, now.state, before.state)
        found = design(jax.random.fold_in(key, now.frame), draw, own)
        # The same episode, run again behind this one, needs no store of past frames.
        behind = jax.lax.cond(now.frame >= delay, lambda: later(cell, before), lambda: before)
        return behind, record(cell, now, found, cell.pilots or 0)

    return over_frames(cell, frame, episode, episode, inputs)


@functools.cache
def frame_by_frame(method: Method) -> Method:
    """A method for draws that stand still, run anew in each frame."""

    def whole(cell: Cell, key: PRNGKeyArray, episode: Episode) -> Track:
        def design(key: PRNGKeyArray, draw: Draw, _: None) -> Design:
            found = method(cell, *jax.tree.map(lambda leaf: leaf[None], (key, draw)))
            return jax.tree.map(lambda leaf: leaf[0], found)

        return each_frame(cell, design, key, episode)

    return per_draw(whole)


def _outdated(cell: Cell, key: PRNGKeyArray, episode: Episode) -> Track:
    def design(key: PRNGKeyArray, draw: Draw, _: None) -> Design:
        return cell.deployed(draw, quickly_solved(cell.problem(draw.known), cell.frame_rounds))

    return each_frame(cell, design, key, episode)


def _perfect(cell: Cell, key: PRNGKeyArray, episode: Episode) -> Track:
    def frame(_: None, now: Episode, __: None) -> tuple[None, Track]:
        design = quickly_solved(problem_in(cell, now, 0), cell.frame_rounds)
        return None, record(cell, now, design, 0)

    return over_frames(cell, frame, None, episode)


OUTDATED, PERFECT = per_draw(_outdated), per_draw(_perfect)
