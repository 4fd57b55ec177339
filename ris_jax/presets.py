"""The YAML files of the config groups, read without Hydra.

A file in one of the folders of ``$RIS_JAX_CONFIG_DIR`` is laid over the package's of that name.
"""

import copy
import functools
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parent
FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package once it is installed, and beside it in the source tree."""
USER_FOLDERS = "RIS_JAX_CONFIG_DIR"


class _Loader(yaml.SafeLoader):
    """Reads ``1e-3`` as a number, as Hydra does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d[\d_]*(\.\d*)?[eE][-+]?\d+$"), "-+0123456789"
)


def user_folders() -> list[Path]:
    """The user's own config folders, the one that wins first."""
    return [Path(one) for one in os.environ.get(USER_FOLDERS, "").split(os.pathsep) if one]


def preset_names(group: str) -> list[str]:
    """The names in one of the groups."""
    files = (
        file for folder in (*user_folders(), FOLDER) for file in folder.glob(f"{group}/*.yaml")
    )
    return sorted({file.stem for file in files})


def read_preset(group: str, name: str) -> Any:
    """The content of a group's files of that name, or no fields if there are none."""
    # Imported late, so that help does not wait for JAX.
    from ris_jax.fields import InputError

    content: Any = {}
    for folder in (FOLDER, *reversed(user_folders())):
        if (file := folder / group / f"{name}.yaml").is_file():
            try:
                own = copy.deepcopy(_parsed(file.read_bytes(), str(file)))
            except yaml.YAMLError as error:
                raise InputError(" ".join(str(error).split())) from None
            if folder != FOLDER and not isinstance(own, Mapping):
                raise InputError(f"{file} is empty, or is not of the form field: value")
            content = merged(content, own)
    return content


@functools.lru_cache(256)
def _parsed(content: bytes, name: str) -> Any:
    """Planning a figure reads the same few files thousands of times."""
    stream = io.BytesIO(content)
    stream.name = name
    return yaml.load(stream, _Loader)


def merged(base: Any, own: Any) -> Any:
    """`own` laid over `base`, at every depth."""
    if not (isinstance(base, Mapping) and isinstance(own, Mapping)):
        return own
    return {**base, **{name: merged(base.get(name), value) for name, value in own.items()}}
