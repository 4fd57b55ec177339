"""The signal model in float64 NumPy loops, written apart from the package."""

import numpy as np
import scipy.linalg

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


def link(links, arrays, surface, noise_w):
    """One draw's effective channel and each user's noise, from the arrays of solution.npz."""
    direct, bs_ris, ris_user = map(np.complex128, links)
    users, h = len(direct), direct.copy()
    noise = np.full(users, float(noise_w))
    behind = surface.get("behind") or range(users - users // 2, users)
    for k, g in np.ndindex(users, len(bs_ris)):
        through = surface["name"] == "star" and k in behind
        setting = np.complex128(arrays["transmission" if through else "reflection"][g])
        matrix = scipy.linalg.block_diag(*setting)
        h[k] += ris_user[g, k] @ matrix @ bs_ris[g]
        if surface["name"] == "active":
            noise[k] += watt(surface["noise_dbm"]) * np.sum(np.abs(ris_user[g, k] @ matrix) ** 2)
    return h, noise


def watt(dbm):
    return 10 ** (dbm / 10 - 3)


def surface_watts(links, arrays, surface):
    """What each surface sends."""
    if surface["name"] != "active":
        return np.zeros(len(links[1]))
    incident = np.sum(np.abs(np.complex128(links[1]) @ arrays["precoder"]) ** 2, -1)
    gains = np.abs(np.complex128(arrays["reflection"])) ** 2
    return np.sum(gains * (incident + watt(surface["noise_dbm"])), -1)


def excess(links, arrays, config):
    """By how much a design is off its limits at worst. `config` is a result's."""
    surface, scenario = config["surface"], config["scenario"]
    faults = [np.sum(np.abs(arrays["precoder"]) ** 2) / watt(scenario["power_dbm"]) - 1]
    r = np.complex128(arrays["reflection"]) / scenario["efficiency"] ** 0.5
    t = np.complex128(arrays.get("transmission", 0)) / scenario["efficiency"] ** 0.5
    if not (r.any() or t.any()):
        return faults[0]
    if surface["name"] == "active":
        faults.append(surface_watts(links, arrays, surface) / watt(surface["power_dbm"]) - 1)
        if surface["max_gain_db"] is not None:
            faults.append(np.abs(r) / 10 ** (surface["max_gain_db"] / 20) - 1)
    elif surface["name"] == "beyond_diagonal":
        faults += [np.abs(r - r.mT), np.abs(r @ r.conj().mT - np.eye(r.shape[-1]))]
    else:
        faults.append(np.abs(np.abs(r) ** 2 + np.abs(t) ** 2 - 1))
        overlap = {"switching": r * t, "coupled": np.real(r * t.conj())}
        faults.append(np.abs(overlap.get(surface.get("mode"), 0)))
    if config["bits"] != "continuous":
        turns = [np.exp(1j * np.angle(x) * 2 ** config["bits"]) for x in (r, t)]
        faults += [
            np.abs(x / np.abs(r).max() * (turn - 1)) for x, turn in zip((r, t), turns, strict=True)
        ]
    return max(map(np.max, faults))


def score(links, arrays, config):
    """The objective's metric for one draw's design."""
    objective, scenario, precoder = config["objective"], config["scenario"], arrays["precoder"]
    h, noise = link(links, arrays, config["surface"], watt(scenario["noise_dbm"]))
    power = np.abs(h @ np.complex128(precoder)) ** 2
    heard = np.log2(1 + power / (power.sum(1, keepdims=True) - power + noise[:, None]))
    rates, sent = np.diag(heard), np.sum(np.abs(np.complex128(precoder)) ** 2)
    weights = np.array(scenario["weights"] or np.ones(len(h)))
    if rates.min() < objective.get("min_rate", 0) * (1 - 1e-3):
        return 0.0
    match objective["name"]:
        case "sum_rate":
            return weights @ rates
        case "max_min":
            return rates.min()
        case "min_power":
            met = (
                10 * np.log10(2**rates - 1 + 1e-30) >= np.array(objective["target_sinr_db"]) - 1e-3
            )
            return 10 * np.log10(sent) + 30 if met.all() else scenario["power_dbm"]
        case "energy_efficiency":
            on = any(np.any(arrays.get(part, 0)) for part in ("reflection", "transmission"))
            sent += surface_watts(links, arrays, config["surface"]).sum()
            drawn = sent / objective["amplifier_efficiency"] + objective["static_power_w"]
            drawn += on * scenario["surfaces"] * scenario["elements"] * objective["element_power_w"]
            return weights @ rates / drawn
        case "secrecy":
            spies = objective["eavesdroppers"] or [len(h) - 1]
            secret = weights * np.maximum(rates - heard[spies].max(0), 0)
            return np.delete(secret, spies).sum()


def assert_rescored(result, links):
    """Every saved design on the stacked `links` is legal, and scores what the result says."""
    config, saved, scores = result.summary["config"], result.solution(), result.scores()
    for method, entry in result.methods.items():
        parts = [p for p in ("precoder", "reflection", "transmission") if f"{method}_{p}" in saved]
        found = []
        for draw in range(result.summary["samples"]):
            own = [one[draw] for one in links], {p: saved[f"{method}_{p}"][draw] for p in parts}
            assert excess(*own, config) < 1e-3, (method, draw)
            found.append(score(*own, config))
        stored = scores[f"{method}_{result.summary['metric']}"][0]
        np.testing.assert_allclose(stored, found, rtol=1e-3, atol=1e-4, err_msg=method)
        assert entry["violations"] == 0
