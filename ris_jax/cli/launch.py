"""Handing the arguments to Hydra, which composes each job's config and runs any sweep."""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ris_jax import presets
from ris_jax.cli.job import Refusal, run_job
from ris_jax.cli.sweep import LAUNCHER_FIELDS, top_field
from ris_jax.fields import Count, InputError, checked, require_known

PATH_FIELDS = ("out", "run", "runs", "scenario.path")


def launch(command: str, arguments: list[str]) -> None:
    """Run one job, or with ``-m`` one for each combination of values."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    if "--show-config" in arguments:
        arguments = [argument for argument in arguments if argument != "--show-config"]
        command = f"show {command}"
    options, overrides = _split(arguments)
    overrides = [_literal_path(override, sweeping) for override in overrides]
    if command == "figure" and any(override.startswith("cluster=") for override in overrides):
        _figure_on_cluster(options, overrides)
    else:
        if not sweeping and any(override.startswith("cluster=") for override in overrides):
            # Only a multirun reaches a launcher.
            options = [*options, "-m"]
        _run(command, options, overrides, sweeping, overrides if sweeping else None)


def _figure_on_cluster(options: list[str], overrides: list[str]) -> None:
    """One job for each worker, all on one folder, and the drawing here once they have ended."""
    from ris_jax.figures.command import CLUSTER_WORKERS, planned

    own = [override for override in overrides if top_field(override) not in LAUNCHER_FIELDS]
    typed = {parsed.key_or_group: parsed.value() for parsed in map(_parse, own)}
    count = checked("workers", typed.pop("workers", CLUSTER_WORKERS), Count)
    for name in typed:
        require_known(name, ("name", "budget", "out"), "field of figure")
    out = _literal_path(f"out={planned(**typed)[0]}", sweeping=False)
    _run("figure", [*options, "-m"], [*overrides, out, f"worker=range({count})"], True, None)
    _run("figure", [], [*own, "workers=1"], False, None)


def _run(
    command: str, options: list[str], overrides: list[str], sweeping: bool, sweep: list[str] | None
) -> None:
    """With a `sweep`, each job gets a folder named after its overrides."""
    job = functools.partial(run_job, command, sweep)
    failures: tuple[type[Exception], ...] = (
        HydraException,
        OmegaConfBaseException,
        YAMLError,
        *_cluster_failures(overrides, sweeping),
    )
    _register_open_config()
    program = hydra.main(config_path=str(presets.FOLDER), config_name="config")
    # Hydra reads sys.argv, and prints its own tracebacks unless told to raise.
    with (
        mock.patch.object(sys, "argv", ["ris-jax", *options, *overrides]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
    ):
        try:
            program(functools.wraps(run_job)(job))()
        except Refusal as refusal:
            raise refusal.args[0] from None
        except failures as error:
            raise InputError(_one_line(error)) from error


def _cluster_failures(overrides: list[str], sweeping: bool) -> tuple[type[Exception], ...]:
    """Check that the chosen cluster can be used, and return what its launcher may raise."""
    if not any(override.startswith("cluster=") for override in overrides):
        return ()
    try:
        from submitit.core.utils import UncompletedJobError
    except ImportError:
        raise InputError("cluster needs the extra: pip install '.[cluster]' in a clone") from None
    if "cluster=slurm" in overrides and not shutil.which("sbatch"):
        raise InputError("cluster=slurm needs Slurm's sbatch, which is not on the PATH")
    for override in overrides:
        if not sweeping and "," in override and _parse(override).is_sweep_override():
            raise InputError(f"{override} has several values; add -m to sweep over them")
    return (UncompletedJobError,)


def _parse(override: str) -> Any:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException as error:
        raise InputError(_one_line(error)) from error


def _register_open_config() -> None:
    # The classes own their fields and check them, so Hydra lets any name through.
    node = OmegaConf.create({"scenario": {}, "agent": {}})
    for part in (node.scenario, node.agent):
        OmegaConf.set_struct(part, False)
    ConfigStore.instance().store(name="open_fields", node=node, replace=True)
    OmegaConf.register_resolver(
        "sweep_folder", lambda out: str(Path(out or "outputs/sweep").expanduser()), replace=True
    )


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Options and overrides apart: Hydra's parser wants the overrides in one run."""
    options: list[str] = []
    overrides: list[str] = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        takes_value = previous.startswith("-") and "=" not in previous
        is_value = takes_value and previous not in ("-m", "--multirun", "--resolve")
        (options if argument.startswith("-") or is_value else overrides).append(argument)
    for override in overrides:
        if "=" not in override and not override.startswith("~"):
            raise InputError(f"{override!r} is not of the form field=value")
    return options, overrides


def _literal_path(override: str, sweeping: bool) -> str:
    """Quote a path, which Hydra would otherwise parse: brackets, digits, other alphabets."""
    name, _, value = override.partition("=")
    if name not in PATH_FIELDS or value[:1] in ("'", '"'):
        return override
    if not value:
        raise InputError(f"{name} is empty; give a path")
    paths = value.split(",") if sweeping and name != "out" else [value]
    quoted = (QuotedString(path.replace("${", r"\${"), Quote.single) for path in paths)
    return f"{name}={','.join(path.with_quotes() for path in quoted)}"


def _one_line(error: Exception) -> str:
    message = str(error).partition("Config search path")[0].partition("See https")[0]
    message = message.partition("Error stream produced")[0]
    if message.startswith("Could not override") and "To append" in message:
        return f"unknown field {message.split()[3].rstrip('.')}; see ris-jax --help"
    return " ".join(message.split())
