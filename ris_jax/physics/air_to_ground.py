"""The link from a UAV to the ground, directly and by way of a line of reflecting elements.

Points are ``(x, y, z)`` in metres along the last axis, and leading axes broadcast.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from ris_jax.physics.numerics import abs2, phasor

type Point = Float[Array, "*#batch 3"]


def squared_distance(a: Point, b: Point) -> Float[Array, "*#batch"]:
    """``|a - b|²``, and at least 1 m²: no link gains more than it does at the reference distance.

    >>> float(squared_distance(jnp.array([3.0, 4.0, 0.0]), jnp.zeros(3)))
    25.0
    """
    return jnp.maximum(sum((a[..., i] - b[..., i]) ** 2 for i in range(3)), 1)


def elevation_deg(uav: Point, ground: Point) -> Float[Array, "*#batch"]:
    """The angle at which `ground` sees `uav` above the horizon.

    >>> round(float(elevation_deg(jnp.array([0.0, 30.0, 30.0]), jnp.zeros(3))))
    45
    """
    across = sum((uav[..., i] - ground[..., i]) ** 2 for i in range(2))
    # The floor keeps the gradient finite straight overhead.
    return jnp.degrees(jnp.arctan2(uav[..., 2] - ground[..., 2], jnp.sqrt(across + 1e-20)))


def los_probability(elevation_deg: ArrayLike, a: ArrayLike = 9.61, b: ArrayLike = 0.16) -> Array:
    """Chance of a line of sight, ``1 / (1 + a·exp(-b·(θ - a)))`` with θ in degrees.

    >>> round(float(los_probability(20.0)), 4)
    0.3543
    """
    return jax.nn.sigmoid(b * (jnp.asarray(elevation_deg) - a) - jnp.log(a))


def surface_cosine(surface: Point, point: Point) -> Float[Array, "*#batch"]:
    """``(x_surface - x_point) / distance``: the direction cosine along a surface that lies on x.

    >>> round(float(surface_cosine(jnp.array([3.0, 4.0, 0.0]), jnp.zeros(3))), 3)
    0.6
    """
    return (surface[..., 0] - point[..., 0]) / jnp.sqrt(squared_distance(surface, point))


def phase_ramp(
    elements: int, cosine: Float[Array, "*#batch"]
) -> Complex[Array, "*#batch elements"]:
    """``exp(j·π·n·cosine)`` for n from 0. With ``c_uav - c_user`` it aims a surface at that user.

    >>> jnp.angle(phase_ramp(2, jnp.array(0.5)), deg=True).round().tolist()
    [0.0, 90.0]
    """
    return phasor(jnp.pi * jnp.arange(elements) * cosine[..., None])


def array_gain(
    reflection: Complex[Array, "*#batch elements"], cosine_gap: Float[Array, "*#batch"]
) -> Float[Array, "*#batch"]:
    """``|Σ_n reflection_n · exp(j·π·n·gap)|²`` with ``gap = c_ground - c_uav``; at most elements².

    >>> round(float(array_gain(phase_ramp(10, jnp.array(-0.3)), jnp.array(0.3))))
    100
    """
    return abs2(jnp.sum(reflection * phase_ramp(reflection.shape[-1], cosine_gap), -1))


def air_to_ground_gain(
    uav: Point,
    ground: Point,
    surface: Point,
    surface_gain: ArrayLike,
    line_of_sight: ArrayLike,
    gain_at_1m: ArrayLike,
) -> Float[Array, "*#batch"]:
    """Mean power gain ``p·ξ/d_ug² + (1 - p)·ξ²·G/(d_us²·d_sg²)``, linear.

    p is the chance of a `line_of_sight`, ξ the `gain_at_1m` and G the surface's `array_gain`.

    >>> above = jnp.array([0.0, 0.0, 10.0])
    >>> round(float(air_to_ground_gain(above, jnp.zeros(3), above / 2, 0.0, 0.5, 1.0)), 4)
    0.005
    """
    gain_at_1m = jnp.asarray(gain_at_1m)
    direct = gain_at_1m / squared_distance(uav, ground)
    to_surface = gain_at_1m / squared_distance(uav, surface)
    from_surface = gain_at_1m / squared_distance(surface, ground)
    return direct * line_of_sight + to_surface * from_surface * surface_gain * (1 - line_of_sight)
