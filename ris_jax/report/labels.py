"""What fields, methods and metrics are called in a paper."""

from collections.abc import Mapping
from typing import Any

from ris_jax.experiments.formats import dotted
from ris_jax.fields import InputError

UNITS = {"dbm": "dBm", "db": "dB", "dbi": "dBi", "w": "W", "m": "m", "ghz": "GHz", "rad": "rad"}
UNITS |= {"mps": "m/s", "s": "s"}
"""By the last word of a field's name."""
USUAL = {
    "scenario.power_dbm": "Transmit power (dBm)",
    "scenario.noise_dbm": "Noise power (dBm)",
    "scenario.elements": "Elements per surface",
    "scenario.csi_error": "Channel estimation error",
    "surface.power_dbm": "Surface power (dBm)",
    "bits": "Phase resolution (bits)",
    "no_ris": "No RIS",
    "random_zf": "Random, ZF",
    "random_wmmse": "Random, WMMSE",
    "random_best": "Random surface",
    "ao_multistart": "AO, many starts",
    "ppo_cdt": "PPO, soft tree",
    "ppo_cdt_hard": "PPO, hard tree",
    "lmmse_designed": "LMMSE, designed probes",
    "anew": "LMMSE, anew",
    "perfect": "Known channel",
    "min_rate": "Least rate",
}
ACRONYMS = {"ao", "sdr", "dp", "sca", "td3", "dqn", "ddqn", "ppo", "cdt", "star", "sinr", "uav"}
ACRONYMS |= {"lmmse", "sac", "ddpg"}
LENGTH = 40


class Labels:
    """The user's `own` labels by name, and otherwise ones made from the names."""

    def __init__(self, own: Mapping[str, Any] | None = None) -> None:
        if not isinstance(own or {}, Mapping):
            raise InputError(f"labels must map names to text, such as {{ao:Ours}}, not {own!r}")
        self.own = {name: str(text) for name, text in dotted(own or {}).items()}

    def name(self, name: str, unit: str = "") -> str:
        """Of a field, a method or a metric.

        >>> Labels().name("objective.static_power_w"), Labels().name("td3_unrefined")
        ('Static power (W)', 'TD3 unrefined')
        """
        if name in self.own:
            return self.own[name]
        *parts, last = name.split(".")
        words = (parts[-1] if parts and last == "name" else last).split("_")
        if parts and len(words) > 1 and words[-1] in UNITS and name not in USUAL:
            unit = UNITS[words.pop()]
        text = " ".join(word.upper() if word in ACRONYMS else word for word in words).strip()
        text = "Trained: " * (parts[:1] == ["trained"]) + text[:1].upper() + text[1:]
        return USUAL.get(name, text) + f" ({unit})" * bool(unit)

    def value(self, field: str, value: object) -> str:
        """A field's value, as on an axis."""
        if field.endswith(".name") and str(value).isidentifier():
            return self.name(str(value))
        text = f"{value:g}" if isinstance(value, float) else str(value)
        short = text if len(text) <= LENGTH else f"{text[:16]}...{text[19 - LENGTH :]}"
        return self.own.get(text, short)

    def setting(self, field: str, value: object) -> str:
        """A field at a value, as in a legend."""
        shown = self.value(field, value)
        if field.endswith(".name"):
            return shown
        name, bracket, unit = self.name(field).removesuffix(")").rpartition(" (")
        return f"{name} = {shown} {unit}" if bracket else f"{self.name(field)} = {shown}"
