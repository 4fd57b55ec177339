"""The Hydra config groups, installed as ``ris_jax.conf``."""

import importlib.resources
from typing import Any

import yaml


def preset_names(group: str) -> list[str]:
    """The names in one of the groups."""
    files = (importlib.resources.files(__name__) / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def read_preset(group: str, name: str) -> Any:
    """The content of one of a group's files, or no fields if it has none of that name."""
    if name not in preset_names(group):
        return {}
    file = importlib.resources.files(__name__) / group / f"{name}.yaml"
    return yaml.safe_load(file.read_text(encoding="utf-8"))
