"""Successive convex approximation of a continuous path at a fixed height.

Each round replaces ``Σ τ·secrecy`` by the concave model ``∇·Δ - L/2·|Δ|²`` around the current
path and maximises that under the speed limit, then chooses the best users and slot lengths for
the new path. L grows until the model is a lower bound, and a round that would lower the
objective is not taken.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ris_jax.solvers.flight.grid import Flight, Grid
from ris_jax.solvers.flight.projection import Path, chase, nearest_path
from ris_jax.solvers.flight.schedule import best_durations, time_average

type Secrecy = Callable[[Float[Array, "slots 3"]], Float[Array, "users slots"]]
ROUNDING = 2e-4
"""Relative error allowed in a step's length, which is a difference of float32 positions."""


class Iterate(NamedTuple):
    path: Path
    user: Array
    secrecy: Array
    durations: Array
    objective: Array


def sca(
    grid: Grid, secrecy: Secrecy, landmarks: Float[Array, "landmarks 3"], rounds: int = 30
) -> tuple[Flight, Float[Array, " history"]]:
    """The flight at the start's height, and the objective at first and after each round.

    It begins from the best flight that heads straight for one of `landmarks` and hovers there.
    """
    start, height = jnp.split(grid.position(grid.start), [2])
    speed, lengths = grid.speeds_mps[0], jnp.array(grid.durations_s)
    low, high = jnp.zeros((grid.slots, 2)), jnp.full((grid.slots, 2), jnp.array(grid.area_m))
    end = None if grid.end_cell is None else grid.position(grid.end_from(grid.start))[:2]
    if end is not None:
        low, high = low.at[-1].set(end), high.at[-1].set(end)

    def lift(path: Path) -> Array:
        return jnp.column_stack([path, jnp.broadcast_to(height, len(path))])

    def schedule(path: Path) -> Iterate:
        rates = secrecy(lift(path))
        steps = jnp.linalg.norm(jnp.diff(path, axis=0, prepend=start[None]), axis=-1)
        shortest = jnp.sum(steps[:, None] * (1 - ROUNDING) > speed * lengths, -1)
        durations = best_durations(
            rates.max(0), lengths.at[shortest].get(mode="clip"), grid.durations_s[-1]
        )
        legal = shortest.max() < len(lengths)
        objective = jnp.where(legal, time_average(rates.max(0), durations), -jnp.inf)
        return Iterate(path, rates.argmax(0), rates.max(0), durations, objective)

    def slope(now: Iterate) -> Path:
        # A slot's rate depends on its own position alone, so two tangents give every gradient.
        def along(direction: Array) -> Array:
            tangent = jnp.broadcast_to(direction, now.path.shape)
            return jax.jvp(lambda path: secrecy(lift(path)), (now.path,), (tangent,))[1]

        rates = jax.vmap(along, out_axes=-1)(jnp.eye(2))
        return now.durations[:, None] * rates[now.user, jnp.arange(grid.slots)]

    def improve(carry: tuple[Iterate, Array], _: None) -> Any:
        now, curvature = carry
        gradient, reach = slope(now), speed * now.durations
        path = chase(
            nearest_path(now.path + gradient / curvature, start, reach, low, high), start, reach
        )
        if end is not None:
            path = jnp.vstack([chase(path[:-1][::-1], end, reach[1:][::-1])[::-1], end])
        new, change = schedule(jnp.clip(path, low, high)), path - now.path
        promised = jnp.sum(change * (gradient - curvature / 2 * change))
        gained = jnp.sum(now.durations * (new.secrecy - now.secrecy))
        better = new.objective > now.objective
        now = jax.tree.map(lambda a, b: jnp.where(better, a, b), new, now)
        return (now, curvature * jnp.where(better & (gained >= promised), 0.5, 3)), now.objective

    targets = jnp.clip(landmarks[:, :2], 0, grid.area_m)
    strides = speed * jnp.array([grid.move_seconds[0], grid.durations_s[-1]])
    starts = jax.lax.map(
        lambda pair: schedule(_fly_and_hover(grid.slots, start, end, *pair)),
        (jnp.repeat(targets, 2, 0), jnp.tile(strides, len(targets))),
    )
    first = jax.tree.map(lambda leaf: leaf[starts.objective.argmax()], starts)
    # The curvature of the rate straight above a receiver.
    curvature = grid.durations_s[-1] * 2 / (jnp.log(2) * height[0] ** 2)
    (last, _), objectives = jax.lax.scan(improve, (first, curvature), length=rounds)
    flight = Flight(lift(jnp.vstack([start, last.path])), last.user, last.durations)
    return flight, jnp.append(first.objective, objectives)


def _fly_and_hover(
    slots: int, start: Array, end: Array | None, target: Array, stride: Array
) -> Path:
    def toward(origin: Array, goal: Array, moves: Array) -> Array:
        distance = jnp.maximum(jnp.linalg.norm(goal - origin), 1e-9)
        return origin + (goal - origin) * jnp.minimum(moves * stride / distance, 1)[:, None]

    time = jnp.arange(slots + 1)
    path = toward(start, target, time)
    if end is not None:
        in_time = jnp.linalg.norm(path - end, axis=-1) <= (slots - time) * stride
        turn = jnp.maximum(in_time.sum() - 1, 0)
        path = jnp.where(time[:, None] <= turn, path, toward(end, path[turn], slots - time))
    return path[1:]
