"""The UAV's links and rules in float64 NumPy loops, written apart from the package."""

import numpy as np

SMALL = {
    "cells": (9, 7),
    "cell_size": 40.0,
    "horizontal_speed": 40.0,
    "height_range": (30.0, 70.0),
    "height_step": 20.0,
    "vertical_speed": 10.0,
    "slots": 40,
    "user_positions": ((90, 70), (330, 250), (200, 30)),
    "eavesdropper_position": (150.0, 110.0),
    "surface_position": (35.0, 190.0, 45.0),
    "elements": 13,
    "gain_at_1m_db": 3.0,
    "power_dbm": -20.0,
}
"""Every size differs, a climb needs 2 s and a level move 1 s, and the surface matters."""


def rates(site, uav, user, phases=None):
    """The user's rate and its secret part in bit/s/Hz."""
    uav, surface = np.float64(uav), np.array(site.surface_position)
    served = np.array([*site.user_positions[user], 0])
    xi, n = 10 ** (site.gain_at_1m_db / 10), np.arange(site.elements)
    noise_mw = 10 ** (site.noise_dbm_per_hz / 10) * site.bandwidth_mhz * 1e6

    def cosine(point):
        return (surface[0] - point[0]) / np.linalg.norm(surface - point)

    if phases is None:
        phases = np.pi * n * (cosine(uav) - cosine(served))
    if site.bits:
        step = 2 * np.pi / 2**site.bits
        phases = step * np.round(phases / step)

    def rate(ground):
        distance = np.linalg.norm(uav - ground)
        degrees = np.degrees(np.arcsin(uav[2] / distance))
        p_los = 0 if site.blocked else 1 / (1 + 9.61 * np.exp(-0.16 * (degrees - 9.61)))
        hops = np.linalg.norm(surface - uav) * np.linalg.norm(surface - ground)
        cascade = xi / hops * np.exp(1j * (phases + np.pi * n * (cosine(ground) - cosine(uav))))
        reflected = abs(cascade.sum()) ** 2 * (site.phases != "none")
        gain = p_los * xi / distance**2 + (1 - p_los) * reflected
        return np.log2(1 + 10 ** (site.power_dbm / 10) / noise_mw * gain)

    own = rate(served)
    return own, max(own - rate(np.array([*site.eavesdropper_position, 0])), 0)


def replay(site, position, user, duration, on_grid=True):
    """Assert that each move is legal. Gives the mean secrecy rate and each user's megabits."""
    position, duration, size = np.float64(position), np.float64(duration), site.cell_size
    low, high = site.height_range if site.height == "free" else (site.height,) * 2
    assert position[0].tolist() == [*(np.add(site.start_cell, 0.5) * size), high]
    assert len(position) - 1 == len(user) == len(duration) <= site.slots
    if site.end_cell:
        np.testing.assert_allclose(position[-1, :2], np.add(site.end_cell, 0.5) * size)
    secret, megabits = 0, np.zeros(len(site.user_positions))
    for here, there, served, seconds in zip(position, position[1:], user, duration, strict=False):
        east, north, up = np.abs(there - here)
        assert 1 <= seconds <= 3
        assert abs(seconds * 10 - round(seconds * 10)) < 1e-5
        assert np.hypot(east, north) <= site.horizontal_speed * seconds * 1.001
        assert up <= site.vertical_speed * seconds
        assert np.all(there >= [0, 0, low])
        assert np.all(there <= [*np.multiply(site.cells, size), high])
        if on_grid:
            assert (east, north) in [(0, 0), (size, 0), (0, size)]
            assert up in (0, site.height_step)
        rate, secrecy = rates(site, there, served)
        secret += seconds * secrecy
        megabits[served] += site.bandwidth_mhz * seconds * (secrecy if site.delivery else rate)
    return secret / duration.sum(), megabits
