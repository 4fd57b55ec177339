"""Conversions between decibels and linear values."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def db_to_power(decibels: ArrayLike) -> Array:
    """``10^(dB/10)``.

    >>> float(db_to_power(20.0))
    100.0
    """
    return jnp.power(10.0, jnp.asarray(decibels) / 10)


def db_to_amplitude(decibels: ArrayLike) -> Array:
    """``10^(dB/20)``: the amplitude whose square is that power gain.

    >>> float(db_to_amplitude(20.0))
    10.0
    """
    return db_to_power(jnp.asarray(decibels) / 2)


def dbm_to_watt(dbm: ArrayLike) -> Array:
    """``10^((dBm - 30)/10)``.

    >>> float(dbm_to_watt(40.0))
    10.0
    """
    return db_to_power(jnp.asarray(dbm) - 30)


def power_to_db(power: ArrayLike) -> Array:
    """``10 log10(power)``.

    >>> round(float(power_to_db(2.0)), 2)
    3.01
    """
    return 10 * jnp.log10(power)
