"""Handing the arguments to Hydra, which composes each job's config and runs any sweep."""

import contextlib
import functools
import importlib.util
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import hydra
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ris_jax import presets
from ris_jax.cli import composing
from ris_jax.cli.arguments import (
    CLASS_GROUPS,
    LAUNCHER_FIELDS,
    Arguments,
    parse_arguments,
    parsed,
    quoted_path,
    top_field,
)
from ris_jax.cli.job import Job, Refusal
from ris_jax.experiments.progress import Progress
from ris_jax.fields import Count, InputError, checked, require_known


def launch(command: str, typed: list[str]) -> None:
    """Run one job, or with ``-m`` one for each combination of values."""
    arguments = parse_arguments(typed)
    overrides = arguments.overrides
    for folder in arguments.config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir: {folder} is not a folder")
    folders = [*(Path(one).resolve() for one in arguments.config_dirs), *presets.user_folders()]
    environment = {presets.USER_FOLDERS: os.pathsep.join(map(str, folders))}
    # Hydra prints its own tracebacks unless it is told to raise.
    with env_override(environment | {"HYDRA_FULL_ERROR": "1"}):
        _check_names(arguments)
        if arguments.show:
            _show(command, arguments)
        elif not _names_a_cluster(overrides):
            _run(Job(command, overrides if arguments.sweeps else None), arguments)
        elif command == "figure":
            _figure_on_cluster(arguments)
        else:
            # Only a multirun reaches a launcher.
            job = Job(command, overrides if arguments.sweeps else None)
            _run(job, arguments._replace(sweeps=True))


def _check_names(arguments: Arguments) -> None:
    if any(option.startswith("--config-name") for option in arguments.for_hydra):
        return
    known = [*presets.read_preset("", composing.PRIMARY), *CLASS_GROUPS, "cluster"]
    for override in arguments.overrides:
        if override.startswith("experiment="):
            raise InputError(f"an experiment is added with a plus: +{override}")
        if not override.startswith(("+", "~")):
            require_known(top_field(override), known[1:], "field")


def _names_a_cluster(overrides: list[str]) -> bool:
    """And if so, check that it can be used."""
    if not any(
        override.startswith("cluster=") and override != "cluster=null" for override in overrides
    ):
        return False
    if not importlib.util.find_spec("submitit"):
        raise InputError("cluster needs the extra: pip install '.[cluster]' in a clone")
    if "cluster=slurm" in overrides and not shutil.which("sbatch"):
        raise InputError("cluster=slurm needs Slurm's sbatch, which is not on the PATH")
    return True


def _show(command: str, arguments: Arguments) -> None:
    """Compose each job here, in a folder that is then thrown away."""
    own = [one for one in arguments.overrides if top_field(one) not in LAUNCHER_FIELDS]
    with tempfile.TemporaryDirectory() as folder:
        own += [f"hydra.{mode}.dir={quoted_path(folder)}" for mode in ("run", "sweep")]
        _run(
            Job(command, None, arguments.show, arguments.package), arguments._replace(overrides=own)
        )


def _figure_on_cluster(arguments: Arguments) -> None:
    """One job for each worker, all on one folder. Then the drawing here, which makes no run."""
    from ris_jax.figures.building import CLUSTER_WORKERS, draw, planned

    own = [one for one in arguments.overrides if top_field(one) not in LAUNCHER_FIELDS]
    typed: dict[str, Any] = {one.key_or_group: one.value() for one in map(parsed, own)}
    count = checked("workers", typed.pop("workers", CLUSTER_WORKERS), Count)
    for name in typed:
        require_known(name, inspect.signature(planned).parameters, "field of figure")
    folder, figures = planned(**typed)
    overrides = [*arguments.overrides, f"out={quoted_path(folder)}", f"worker=range({count})"]
    try:
        _run(Job("figure", None), arguments._replace(overrides=overrides, sweeps=True))
    except InputError as error:
        Progress().warn(str(error))
    print(f"written to {draw(folder, figures, typed['name'], Progress())}")


def _run(job: Job, arguments: Arguments) -> None:
    composing.register(job.command, arguments.overrides)
    if importlib.util.find_spec("submitit"):
        from ris_jax.cli import launchers

        launchers.register()
    program = hydra.main(config_path=str(presets.FOLDER), config_name=composing.PRIMARY)
    typed = ["ris-jax", *arguments.for_hydra, *["-m"] * arguments.sweeps, *arguments.overrides]
    # Hydra takes its arguments from sys.argv alone.
    usual, sys.argv = sys.argv, typed
    try:
        with _as_messages():
            program(functools.wraps(Job.run)(functools.partial(Job.run, job)))()
    finally:
        sys.argv = usual


@contextlib.contextmanager
def _as_messages() -> Generator[None]:
    try:
        yield
    except Refusal as refusal:
        raise refusal.args[0] from None
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        require_known(name, error.options or (), group or "config")
        raise
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, InputError):
            cause = cause.__cause__ or cause.__context__
        raise InputError(" ".join(str(cause or error).split())) from error
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"cannot use {error.filename}: {error.strerror}") from error
