"""What was simulated, in the words that head every table."""

from collections.abc import Mapping
from typing import Any

SIZES = ("antennas", "users", "surfaces", "elements")
LINKS = {"direct": "direct", "bs_ris": "two hops", "cascaded": "cascaded"}
LEVELS = {
    "power_dbm": "power {:g} dBm",
    "noise_dbm": "noise {:g} dBm",
    "noise": "power 1, noise {:g}",
}


def setting(result: Mapping[str, Any]) -> list[str]:
    """The sizes, the links, the power and the noise, as far as the scenario has them."""
    config, links = result["config"], result.get("links")
    fields = {name: value for name, value in config["scenario"].items() if value is not None}
    fields |= {name: result[name] for name in SIZES if name in result}
    sizes = SIZES[:2] if links == ["direct"] else SIZES
    parts = [f"{fields[n]} {n.removesuffix('s' * (fields[n] == 1))}" for n in sizes if n in fields]
    if links:
        through = [LINKS[link] for link in links if link in LINKS]
        parts.append(" and ".join(through) + ("" if "direct" in links else " with no direct link"))
        parts[-1] = "links: " + ("direct alone" if links == ["direct"] else parts[-1])
    parts += [text.format(fields[name]) for name, text in LEVELS.items() if name in fields]
    if "noise_dbm_per_hz" in fields and "noise_dbm" not in fields:
        parts.append(f"noise {fields['noise_dbm_per_hz']:g} dBm/Hz")
    if "pilots" in fields:
        block = f" in {fields['block_symbols']} symbols" if "block_symbols" in fields else ""
        parts.append(f"{fields['pilots']} pilots{block}")
        parts.append(f"uplink {fields['uplink_power_dbm']:g} dBm")
    if "frames" in fields:
        speed = f" at {fields['speed_mps']:g} m/s" if "speed_mps" in fields else ""
        parts.append(f"{fields['frames']} frames{speed}")
    for part in ("surface", "objective"):
        if chosen := config.get(part):
            ours = chosen["_target_"].startswith("ris_jax.")
            name = chosen["name"] if ours else chosen["_target_"].rpartition(".")[2]
            parts += [f"{part}={name}"] * (name not in ("passive", "sum_rate"))
    return parts
