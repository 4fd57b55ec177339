"""The default scenarios in batched single-precision NumPy. `s` is the scenario, for its numbers."""

from typing import Any

import numpy as np

from ris_jax.solvers.flight.grid import CLIMBS, HEADINGS

Array, Random, f32 = np.ndarray, np.random.Generator, np.float32


def phasor(radians: Array) -> Array:
    """Two real functions are several times faster than the complex exponential."""
    result = np.empty(radians.shape, np.complex64)
    np.cos(radians, out=result.real)
    np.sin(radians, out=result.imag)
    return result


def steering(size: int, cosine: Array) -> Array:
    return phasor(f32(-np.pi * (np.arange(size) - (size - 1) / 2)) * cosine[..., None])


def plane(size: int, across: Array, up: Array) -> Array:
    grid = steering(10, across)[..., None] * steering(size // 10, up)[..., None, :]
    return grid.reshape(*across.shape, size)


def normal(random: Random, *shape: int) -> Array:
    return random.standard_normal((*shape, 2), f32).view(np.complex64)[..., 0] * f32(0.5**0.5)


def power(z: Array) -> Array:
    return z.real**2 + z.imag**2


def in_disc(random: Random, count: int, s: Any) -> Array:
    area, turn = random.random((2, count, s.users), f32)
    return np.complex64(complex(*s.user_centre[:2])) + s.user_radius_m * area**0.5 * phasor(
        2 * np.pi * turn
    )


def mmwave_channels(s: Any, random: Random, count: int) -> tuple[Array, ...]:
    def paths(distance: Array, losses: Array) -> tuple[Array, Array]:
        at_1m, exponent, spread = losses.T
        shadow = spread * random.standard_normal(distance.shape, f32)
        gain_db = s.transmit_gain_dbi - at_1m - 10 * exponent * np.log10(distance) - shadow
        gain = normal(random, *distance.shape) * np.exp(gain_db * f32(np.log(10) / 20))
        azimuth, elevation, far = (random.random((3, *distance.shape), f32) - 0.5) * np.pi
        across, up = np.sin(azimuth) * np.cos(elevation / 2), np.sin(elevation / 2)
        return gain[..., None] * plane(s.elements, across, up), far

    surfaces = np.complex64([40 + 30j, 30 + 40j])[:, None]
    losses = f32([s.line_of_sight_loss] + [s.scattered_loss] * s.scattered_paths)
    arrivals, far = paths(np.broadcast_to(abs(surfaces), (count, 2, len(losses))), losses)
    bs_ris = arrivals.swapaxes(2, 3) @ steering(s.antennas, -np.sin(far))
    ris_user, _ = paths(abs(surfaces - in_disc(random, count, s)[:, None]), losses[0])
    return np.zeros((count, s.users, s.antennas), np.complex64), bs_ris, ris_user


def rician(random: Random, sight: Array, factor: float, amplitude: Any = 1.0) -> Array:
    return (factor**0.5 * sight + normal(random, *sight.shape)) * (amplitude / (1 + factor) ** 0.5)


def rician_channels(s: Any, random: Random, count: int) -> tuple[Array, ...]:
    def amplitude(offset: Array, loss: tuple[float, float]) -> Array:
        return 10 ** (-(loss[0] + loss[1] * np.log10(abs(offset))) / 20)[..., None]

    users, surface = in_disc(random, count, s), np.complex64([s.surface_positions[0][0]])
    onward = (users - surface)[:, None]
    first = plane(s.elements, f32([-1]), f32([0]))[..., None] * steering(s.antennas, f32([0]))
    first = np.broadcast_to(first, (count, *first.shape))
    second = plane(s.elements, onward.real / abs(onward), 0 * onward.real)
    return (
        normal(random, count, s.users, s.antennas) * amplitude(users, s.direct_loss),
        rician(random, first, s.bs_ris_factor, amplitude(surface, s.bs_ris_loss)),
        rician(random, second, s.ris_user_factor, amplitude(onward, s.ris_user_loss)),
    )


def secure_fading(s: Any, random: Random, sight: tuple[Array, ...]) -> tuple[Array, ...]:
    error = s.csi_error**0.5 * normal(random, len(sight[0]), s.users, s.antennas)
    return *(rician(random, link, s.rician_factor) for link in sight), error


def effective(links: tuple[Array, ...], reflection: Array) -> Array:
    direct, bs_ris, ris_user = links
    return direct + ((ris_user * reflection[:, :, None]) @ bs_ris).sum(1)


def rates(h: Array, precoder: Array, noise: float) -> Array:
    received = power(h @ precoder)
    own = np.eye(received.shape[-1], dtype=f32)
    return np.log2(1 + (received * own).sum(-1) / ((received * (1 - own)).sum(-1) + noise))


def unit_columns(beams: Array) -> Array:
    return beams / np.sqrt(power(beams).sum(1, keepdims=True))


def downlink_step(s: Any, random: Random, state: Any, action: Array) -> Array:
    view, rows = state.view, np.arange(len(action))[:, None]
    ranked = np.exp(4 * action.reshape(len(action), -1, s.users))
    ranked /= ranked.sum(-1, keepdims=True)
    shares = np.take_along_axis(ranked, view.user_order.argsort(1)[:, None], 2)
    mixing, split = shares[rows, view.surface_order.argsort(1)], shares[:, -1]
    wanted = (np.complex64(mixing[:, :, None]) @ view.matches.profiles)[:, :, 0]
    h = effective(state.draw.true, wanted / abs(wanted)) * 10 ** ((s.power_dbm - s.noise_dbm) / 20)
    scaled = np.sqrt(split)[..., None] * h
    gram = scaled @ scaled.conj().swapaxes(1, 2) + np.eye(s.users, dtype=f32)
    beams = unit_columns((np.linalg.inv(gram) @ scaled).conj().swapaxes(1, 2))
    return rates(h, beams * np.sqrt(split)[:, None], 1.0).sum(1)


def secure_step(s: Any, random: Random, state: Any, action: Array) -> Array:
    beam = (state.beam + np.array(s.turns)[action[:, 0]]) % s.elements
    beams = phasor(f32(2 * np.pi * np.outer(*[np.arange(s.elements)] * 2) / s.elements))
    *links, error = secure_fading(s, random, state.sight)
    h = effective(links, beams[beam][:, None])
    (a, b), (c, d) = (h[:, :2] + error).transpose(1, 2, 0)
    precoder = unit_columns(np.array([[d, -b], [-c, a]]).transpose(2, 0, 1))
    served, leaked = (rates(h[:, pair], precoder, s.noise) for pair in ([0, 1], [2, 2]))
    return served.sum(1) - s.outage_penalty * f32((served - leaked < s.secrecy_target).any(1))


def uav_step(s: Any, random: Random, state: Any, action: Array) -> Array:
    """`s` also has the users' ``points`` and the surface's ``leak`` to the eavesdropper."""
    heading, climb, user, length = np.unravel_index(action[:, 0], (5, 3, len(s.points), 21))
    target = state.cell + np.column_stack([np.take(CLIMBS, climb), HEADINGS[heading]])
    allowed = ((target >= 0) & (target < (8, *s.cells))).all(1)
    level, column, row = f32(np.where(allowed[:, None], target, state.cell).T)
    x, y, z = (column + 0.5) * s.cell_size, (row + 0.5) * s.cell_size, 30 + s.height_step * level
    sx, sy, sz = s.surface_position
    gain, to_surface = 10 ** (s.gain_at_1m_db / 10), (x - sx) ** 2 + (y - sy) ** 2 + (z - sz) ** 2
    snr = 10 ** ((s.power_dbm - s.noise_dbm_per_hz) / 10) / (s.bandwidth_mhz * 1e6)

    def rate(east: Any, north: Any, array_gain: Any) -> Array:
        across = (x - east) ** 2 + (y - north) ** 2
        degrees = np.degrees(np.arctan2(z, np.sqrt(across)))
        sight = 1 / (1 + s.los_a * np.exp(-s.los_b * (degrees - s.los_a)))
        reflected = (
            gain * array_gain / (to_surface * ((east - sx) ** 2 + (north - sy) ** 2 + sz**2))
        )
        return np.log2(1 + snr * gain * (sight / (across + z**2) + (1 - sight) * reflected))

    served = rate(*s.points[user].T, s.elements**2)
    secrecy = np.maximum(served - rate(*s.eavesdropper_position, s.leak[user]), 0)
    seconds = 1 + f32(length) / 10
    objective = (state.secret_bits_per_hz + seconds * secrecy) / (state.seconds + seconds)
    return objective * np.where(allowed, f32(1), f32(0.01))
