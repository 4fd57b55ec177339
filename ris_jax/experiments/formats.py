"""Reading what this or an earlier release stored, as this one would have stored it."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ris_jax.experiments.experiment import PARTS, Settings, describe
from ris_jax.fields import InputError, imported
from ris_jax.objectives import SumRate
from ris_jax.surfaces import Passive

FORMAT = 2
KINDS_IN_FORMAT_1 = {"random_zf": "rule", "random": "rule", "straight": "rule"}
KINDS_IN_FORMAT_1 |= {"best_beam": "reference"}


def read_json(path: Path) -> dict[str, Any]:
    """A ``config.json`` or a ``result.json``."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not (
        isinstance(value, dict) and "format" in value and isinstance(value.get("config"), dict)
    ):
        raise InputError(f"{path} was not written by ris-jax")
    if value["format"] not in (1, FORMAT):
        raise InputError(f"{path} has format {value['format']}; upgrade ris-jax to read it")
    if agent := value["config"].get("agent"):
        # Left out, a field that came later would take its tuned value when this config is run.
        agent |= {k: v for k, v in _class_defaults(agent["_target_"]).items() if k not in agent}
    return _from_format_1(value) if value["format"] == 1 else value


def comparable(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config under dotted names. A field that it lacks came later, and gets its class's default.

    So a new field's default must be what the code did before it.
    """
    whole = {**Settings.defaults(), **config}
    for part in PARTS:
        if fields := config.get(part):
            whole[part] = _class_defaults(fields["_target_"]) | fields
        else:
            whole.pop(part, None)
    return json.loads(json.dumps(dotted(whole), default=str))


def dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested config as one level, under names such as ``scenario.users``."""
    flat = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping)
        flat.update(dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat


def _class_defaults(target: str) -> dict[str, Any]:
    """Reading a folder imports none of the user's code."""
    if not (target.startswith("ris_jax.") or target.rpartition(".")[0] in sys.modules):
        return {}
    try:
        defaults = imported("_target_", target).defaults()
    except (InputError, AttributeError):
        return {}
    return {name: value for name, value in defaults.items() if name not in ("bits", *PARTS)}


def _from_format_1(value: dict[str, Any]) -> dict[str, Any]:
    config = value["config"]
    if "codebook_size" in config["scenario"]:
        config |= {"surface": describe(Passive()), "objective": describe(SumRate())}
        # No policy was focused then. A run that this cannot touch gets what `rician` now has.
        untouched = not config["agent"] or config["scenario"]["formulation"] == "paper"
        config["scenario"]["focus_steps"] = 2 * (
            untouched and "bs_ris_factor" in config["scenario"]
        )
    for name, entry in value.get("methods", {}).items():
        entry["kind"] = "agent" if "per_seed" in entry else KINDS_IN_FORMAT_1.get(name, "solver")
        # Designs were not checked then.
        entry.setdefault("violations", None)
        if value["samples"] == 1 == len(entry.get("per_seed", [0])):
            for estimate in (entry, *entry.values()):
                if isinstance(estimate, dict) and "ci95" in estimate:
                    estimate["ci95"] = [None, None]
    return value
