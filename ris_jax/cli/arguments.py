"""The command line, checked and put into the form that Hydra takes."""

import argparse
import re
from typing import NamedTuple, NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import OverrideParseException

from ris_jax.fields import InputError

PATH_FIELDS = ("out", "run", "runs", "designs", "scenario.path")
CLASS_GROUPS = ("scenario", "agent", "surface", "objective")
LAUNCHER_FIELDS = ("cluster", "hydra")


class Arguments(NamedTuple):
    """What was typed after the command."""

    overrides: list[str]
    sweeps: bool
    config_dirs: list[str]
    show: str | None
    """The form in which to print the resolved config in place of running: json or yaml."""
    package: str | None
    for_hydra: list[str]
    """Options that Hydra handles itself."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_arguments(arguments: list[str]) -> Arguments:
    """Raises `InputError` for what Hydra would answer with a traceback or a page of text."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", default=[])
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("-cn", "--config-name")
    parser.add_argument("-i", "--info", nargs="?", const="all")
    parser.add_argument("--show-config", action="store_true")
    parser.add_argument("--resolve", action="store_true")
    typed, for_hydra = parser.parse_known_intermixed_args(arguments)
    show = "yaml" if typed.cfg == "job" else "json" if typed.show_config else None
    for name in ("config_name", "info", *(() if show else ("cfg", "package"))):
        for_hydra += [f"--{name.replace('_', '-')}={v}" for v in [getattr(typed, name)] if v]
    for_hydra += ["--resolve"] * (typed.resolve and not show)
    overrides = [_literal(override, typed.multirun) for override in typed.overrides]
    for override in overrides:
        if parsed(override).is_sweep_override() and not typed.multirun:
            raise InputError(f"{override} has several values; add -m to sweep over them")
    return Arguments(overrides, typed.multirun, typed.config_dir, show, typed.package, for_hydra)


def parsed(override: str) -> Override:
    """In Hydra's grammar."""
    if "=" not in override and not override.startswith("~"):
        raise InputError(f"{override!r} is not of the form field=value")
    try:
        return OverridesParser.create().parse_override(override)
    except OverrideParseException:
        raise InputError(
            f"cannot parse {override!r}; a list is [a,b], and text with other signs needs quotes"
        ) from None


def top_field(override: str) -> str:
    """The top-level field that an override sets, or a part of."""
    return re.split(r"[/.=@]", override.lstrip("+~"))[0]


def quoted_path(path: object) -> str:
    """A path that Hydra would otherwise parse: brackets, digits, other alphabets."""
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


def _literal(override: str, sweeps: bool) -> str:
    name, _, value = override.partition("=")
    if name in CLASS_GROUPS and re.fullmatch(r"\w+(\.\w+)+", value):
        return f"{name}._target_={value}"
    if name not in PATH_FIELDS or value.lstrip("[")[:1] in ("'", '"'):
        return override
    if not value:
        raise InputError(f"{name} is empty; give a path")
    if name == "scenario.path" and re.fullmatch(r"\[.*\]", value):
        lists = (one.split(",") for one in value[1:-1].split("],["))
        quoted = (",".join(quoted_path(path.strip()) for path in paths) for paths in lists)
        return f"{name}={','.join(f'[{paths}]' for paths in quoted)}"
    paths = value.split(",") if sweeps and name != "out" else [value]
    return f"{name}={','.join(map(quoted_path, paths))}"
