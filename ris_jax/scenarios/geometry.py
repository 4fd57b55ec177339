"""Placing users and elements, and keeping users who move within their regions."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ris_jax.fields import Config, InputError, NonNegative
from ris_jax.physics.numerics import computed_once, normalize

Vector = tuple[float, float, float]
Region = tuple[Vector, NonNegative] | tuple[Vector, Vector]
"""A horizontal disc as its centre and radius, or a box as two opposite corners."""

USUAL_COLUMNS = 10
REFERENCE_DISTANCE_M = 1.0


def link_length_m(offset_m: Float[Array, "*batch axes"]) -> Float[Array, "*batch"]:
    """The distance, and at least the one from which path-loss models hold."""
    return jnp.maximum(jnp.linalg.norm(offset_m, axis=-1), REFERENCE_DISTANCE_M)


def points_in_disc(
    key: PRNGKeyArray, count: int, centre: Float[Array, " axes"], radius: ArrayLike
) -> Float[Array, "count axes"]:
    """Points uniform over a horizontal disc, in two or three dimensions."""
    area, turn = jax.random.uniform(key, (2 * count,)).reshape(2, count)
    angle = 2 * jnp.pi * turn
    flat = (radius * jnp.sqrt(area) * jnp.stack([jnp.cos(angle), jnp.sin(angle)])).T
    return computed_once(centre + jnp.pad(flat, ((0, 0), (0, len(centre) - 2))))


def point_in(key: PRNGKeyArray, region: Region) -> Float[Array, " 3"]:
    """A point uniform over a disc or a box."""
    first, second = map(jnp.array, region)
    if second.ndim == 0:
        return points_in_disc(key, 1, first, second)[0]
    return first + (second - first) * jax.random.uniform(key, (3,))


def walk(
    users: Float[Array, "users 3"], headings: Array, step_m: ArrayLike, regions: tuple[Region, ...]
) -> tuple[Array, Array]:
    """Positions and headings after one horizontal step, within no region, one, or one each."""
    ahead = jnp.stack([jnp.cos(headings), jnp.sin(headings), jnp.zeros_like(headings)], 1)
    users = users + step_m * ahead
    if len(regions) == 1:
        users, ahead = jax.vmap(mirrored, (0, 0, None))(users, ahead, regions[0])
    elif regions:
        users, ahead = map(jnp.stack, zip(*map(mirrored, users, ahead, regions), strict=True))
    return computed_once((users, jnp.arctan2(ahead[:, 1], ahead[:, 0])))


def mirrored(
    point: Float[Array, " 3"], heading: Float[Array, " 3"], region: Region
) -> tuple[Array, Array]:
    """A point that may have left `region` and its heading, both mirrored at the edge.

    >>> box = ((0.0, 0.0, 0.0), (4.0, 4.0, 0.0))
    >>> [part.tolist() for part in mirrored(jnp.array([5.0, 1, 0]), jnp.array([1.0, 0, 0]), box)]
    [[3.0, 1.0, 0.0], [-1.0, 0.0, 0.0]]
    """
    first, second = map(jnp.array, region)
    if second.ndim:
        inside, sign = _folded(point, jnp.minimum(first, second), jnp.abs(second - first))
        return inside, sign * heading
    outward = normalize(point - first)
    radius, sign = _folded(jnp.linalg.norm(point - first), -second, 2 * second)
    return first + radius * outward, heading + (sign - 1) * jnp.sum(heading * outward) * outward


def _folded(value: Array, low: Array, width: Array) -> tuple[Array, Array]:
    """`value` between two mirrors, and -1 after an odd number of reflections."""
    beyond = (value - low) % jnp.where(width > 0, 2 * width, 1) * (width > 0) - width
    inside = (value >= low) & (value <= low + width)
    return jnp.where(inside, value, low + width - jnp.abs(beyond)), jnp.where(beyond > 0, -1, 1)


def grid_columns(elements: int, columns: int | None) -> int:
    """`columns` if it divides `elements`; for None, the largest divisor up to 10.

    >>> grid_columns(60, None), grid_columns(64, None), grid_columns(13, None)
    (10, 8, 1)
    """
    if columns is None:
        return max(count for count in range(1, USUAL_COLUMNS + 1) if elements % count == 0)
    if elements % columns:
        raise InputError(f"scenario.columns={columns} does not divide scenario.elements={elements}")
    return columns


def require_count(scenario: Config, points: str, count: str) -> None:
    """Refuse a list in the field `points` whose length is not the field `count`."""
    given, wanted = getattr(scenario, points), getattr(scenario, count)
    if given is not None and len(given) != wanted:
        raise InputError(
            f"scenario.{points} has {len(given)} entries for scenario.{count}={wanted}"
        )
