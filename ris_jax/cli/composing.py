"""What Hydra composes, and what of that the user typed.

The classes own their fields and check them, so Hydra lets any name through. A field that nobody
typed gets a value in Hydra's config only where an interpolation asks for it.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, override

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ris_jax import presets, running
from ris_jax.cli.arguments import CLASS_GROUPS, LAUNCHER_FIELDS
from ris_jax.experiments.experiment import Settings
from ris_jax.experiments.formats import dotted
from ris_jax.experiments.plans import Plan
from ris_jax.fields import InputError

PRIMARY = "ris_jax"
PLANNED_COMMANDS = ("train", "solve", "evaluate", "sample")
UNTYPED = "${resolved:"


class UserFoldersFirst(SearchPathPlugin):
    """Hydra would put ``--config-dir`` last, where the package's files hide the user's."""

    @override
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in presets.user_folders():
            search_path.prepend("user", f"file://{folder}", anchor=SearchPathQuery("main"))


def register(command: str, overrides: list[str]) -> None:
    """Tell Hydra of the open groups, the user's folders and the resolvers."""
    node = OmegaConf.create({group: {} for group in CLASS_GROUPS})
    for name in _referred_to(overrides) if command in PLANNED_COMMANDS else ():
        OmegaConf.update(node, name, f"{UNTYPED}{name}}}")
    for group in CLASS_GROUPS:
        OmegaConf.set_struct(node[group], False)
    ConfigStore.instance().store(name="open_fields", node=node, replace=True)
    Plugins.instance().register(UserFoldersFirst)
    OmegaConf.register_resolver("sweep_folder", _sweep_folder, replace=True)
    OmegaConf.register_resolver("resolved", _Resolver(command).value, replace=True)


def typed_fields(config: DictConfig, lenient: bool = False) -> dict[str, Any]:
    """The keywords of the Python call. With `lenient`, those that cannot be resolved are left out.

    Null at the top level means "not typed", so that tuned and saved values show through.
    """

    def given(node: DictConfig, skipped: tuple[str, ...] = ()) -> dict[str, Any]:
        found = {}
        raw: Any = OmegaConf.to_container(node, resolve=False)
        for name, text in raw.items():
            if name not in skipped and not str(text).startswith(UNTYPED):
                with contextlib.suppress(*[OmegaConfBaseException] * lenient):
                    value = node[name]
                    if isinstance(text, dict) and node is config:
                        value = given(value)
                    found[name] = (
                        OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
                    )
        return found

    typed = {k: v for k, v in given(config, LAUNCHER_FIELDS).items() if v not in (None, {})}
    for group in CLASS_GROUPS:
        # A user's file that is laid over one of the package's needs neither a name nor a class.
        if (name := _choices(config).get(group)) and "_target_" not in typed.get(group, {}):
            typed[group] = {"name": name, **typed.get(group, {})}
        if name and lenient:
            # The file itself would supply the text of an interpolation that is still waiting.
            typed[group] = dict.fromkeys(config[group], dataclasses.MISSING) | typed[group]
    return typed


def plan_of(command: str, typed: Mapping[str, Any]) -> Plan:
    """What the command would do with these fields."""
    outputs = running.Outputs.defaults()
    return running.planned(command, **{k: v for k, v in typed.items() if k not in outputs})


class _Resolver:
    def __init__(self, command: str) -> None:
        self.command, self.busy = command, False

    def value(self, name: str, *, _root_: DictConfig) -> Any:
        """The value that a field gets from all the typed ones that do not wait for such a value."""
        if self.busy:
            raise LookupError(name)
        self.busy = True
        try:
            fields = dotted(plan_of(self.command, typed_fields(_root_, lenient=True)).config)
        finally:
            self.busy = False
        if name not in fields:
            raise InputError(f"${{{name}}} names no field")
        return list(fields[name]) if isinstance(fields[name], tuple) else fields[name]


def _choices(config: DictConfig) -> Mapping[str, str]:
    if "hydra" in config:
        return config.hydra.runtime.choices
    return HydraConfig.get().runtime.choices


def _referred_to(overrides: list[str]) -> Iterator[str]:
    files = [*presets.FOLDER.glob("experiment/*.yaml")]
    files += [file for folder in presets.user_folders() for file in folder.glob("*/*.yaml")]
    texts = [(text.partition(".")[0], text) for text in overrides]
    texts += [(file.parent.name, file.read_text("utf-8", errors="replace")) for file in files]
    for group, text in texts:
        for name in re.findall(r"(?<!\\)\$\{([\w.]+)\}", text):
            name = group + name if name.startswith(".") else name
            part, dot, field = name.partition(".")
            is_field = part in CLASS_GROUPS and field.isidentifier()
            if is_field or (not dot and name in ("bits", *Settings.defaults())):
                yield name


def _sweep_folder(out: str | None) -> str:
    """Hydra writes ``multirun.yaml`` there, over whatever has that name."""
    folder = Path(out or "outputs/sweep").expanduser()
    record = folder / "multirun.yaml"
    if record.is_file() and b"${sweep_folder:" not in record.read_bytes():
        raise InputError(f"out: {folder} already holds a multirun.yaml; choose another folder")
    return str(folder)
