"""The Hydra config groups, installed as ``ris_jax.conf``."""

import importlib.resources


def preset_names(group: str) -> list[str]:
    """The names in one of the groups."""
    files = (importlib.resources.files(__name__) / group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))
