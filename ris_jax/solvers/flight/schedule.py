"""The best users and slot lengths for a given path."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ris_jax.solvers.flight.grid import Flight, Grid

DINKELBACH_ROUNDS = 30


def time_average(secrecy: Array, durations: Array) -> Array:
    """``Σ τ·secrecy / Σ τ``."""
    return jnp.sum(durations * secrecy) / jnp.sum(durations)


def best_durations(
    secrecy: Float[Array, " slots"], shortest: Float[Array, " slots"], longest: float
) -> Float[Array, " slots"]:
    """The slot lengths that maximise `time_average`: long above that average, else short.

    >>> best_durations(jnp.array([1.0, 6.0, 9.0]), jnp.ones(3), 3.0).tolist()
    [1.0, 1.0, 3.0]
    """

    def improve(_: Array, durations: Array) -> Array:
        return jnp.where(secrecy > time_average(secrecy, durations), longest, shortest)

    return jax.lax.fori_loop(0, DINKELBACH_ROUNDS, improve, shortest.astype(secrecy.dtype))


def schedule_walk(
    grid: Grid, secrecy: Float[Array, "users levels columns rows"], cells: Int[Array, "stops 3"]
) -> tuple[Flight, Array]:
    """The best flight through these cells without tasks, and its objective."""
    rates = secrecy[:, *cells[1:].T]
    shortest = grid.shortest_slot(jnp.diff(cells, axis=0))
    durations = best_durations(rates.max(0), shortest, grid.durations_s[-1])
    flight = Flight(grid.position(cells), rates.argmax(0), durations)
    return flight, time_average(rates.max(0), durations)
