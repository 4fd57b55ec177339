"""The signal model in float64 NumPy loops, written apart from the package."""

import numpy as np

# Antennas, users, elements, surfaces: all different; more users than antennas; each equal to 1;
# a prime number of elements.
SIZES = [(5, 3, 7, 2), (2, 4, 6, 3), (1, 1, 1, 1)]


def complex_normal(random, *shape):
    return (random.normal(size=shape) + 1j * random.normal(size=shape)) / np.sqrt(2)


def channels(random, antennas, users, elements, surfaces, draws=()):
    """Direct, first-hop and second-hop channels with independent CN(0, 1) entries."""
    shapes = (users, antennas), (surfaces, elements, antennas), (surfaces, users, elements)
    return tuple(complex_normal(random, *draws, *shape) for shape in shapes)


def effective_channel(direct, bs_ris, ris_user, reflection):
    h = np.array(direct, np.complex128)
    for first, second, coefficients in zip(bs_ris, ris_user, reflection, strict=True):
        h += np.complex128(second) @ np.diag(np.complex128(coefficients)) @ np.complex128(first)
    return h


def sinr(h, precoder, noise):
    power = np.abs(np.complex128(h) @ np.complex128(precoder)) ** 2
    return np.array([row[k] / (np.delete(row, k).sum() + noise) for k, row in enumerate(power)])


def sum_rate(links, precoder, reflection, noise, weights=1.0):
    h = effective_channel(*links, reflection)
    return np.sum(np.asarray(weights) * np.log1p(sinr(h, precoder, noise))) / np.log(2)


def amplitude(phase_rad):
    """Abeywickrama et al.'s model with their fitted values."""
    return 0.2 + 0.8 * ((np.sin(phase_rad - 0.43 * np.pi) + 1) / 2) ** 1.6
