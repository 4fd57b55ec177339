"""The YAML files of the config groups, read without Hydra."""

from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parent
FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package once it is installed, and beside it in the source tree."""


def preset_names(group: str) -> list[str]:
    """The names in one of the groups."""
    return sorted(file.stem for file in (FOLDER / group).glob("*.yaml"))


def read_preset(group: str, name: str) -> Any:
    """The content of one of a group's files, or no fields if it has none of that name."""
    if name not in preset_names(group):
        return {}
    return yaml.safe_load((FOLDER / group / f"{name}.yaml").read_bytes())
