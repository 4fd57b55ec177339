"""One job of the command: from its composed config to the Python call and the table."""

import contextlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

import ris_jax
from ris_jax.cli.cache import enable_compilation_cache
from ris_jax.cli.sweep import job_folder
from ris_jax.experiments.folder import CONFIG, note_failure
from ris_jax.fields import InputError

CALLS = {"report": "write_report"}
"""Python calls that are not named after their command."""


class Refusal(BaseException):
    """Carries an `InputError` past Hydra, which adds a line of its own to any `Exception`."""


def run_job(command: str, sweep: list[str] | None, config: DictConfig) -> None:
    """Run `command`, alone or as one job of the `sweep` with these overrides."""
    try:
        _run(command, sweep, config)
    except InputError as error:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            raise
        raise Refusal(error) from error


def _run(command: str, sweep: list[str] | None, config: DictConfig) -> None:
    composed: Any = OmegaConf.to_container(config, resolve=True)
    composed.pop("cluster", None)
    for group in ("scenario", "agent"):
        if (chosen := HydraConfig.get().runtime.choices.get(group)) and not composed[group]:
            raise InputError(f"{group}/{chosen}.yaml is empty")
    # Null means "not typed", so that tuned and saved values show through.
    typed = {name: value for name, value in composed.items() if value not in (None, {})}
    if command.startswith("show "):
        _show_config(command, typed)
    elif sweep is None:
        _call(command, typed)
    else:
        folder = job_folder(sweep)
        try:
            _call(command, typed | {"out": folder})
        except Exception as error:
            # Hydra goes on with the other jobs and raises only the first failure.
            print(f"job {folder} failed: {error}", file=sys.stderr)
            if not (folder / CONFIG).exists():
                note_failure(folder, error)
            raise


def _call(command: str, typed: dict[str, Any]) -> None:
    call = getattr(ris_jax, CALLS.get(command, command))
    signature = inspect.signature(call)
    for name, value in typed.items():
        try:
            signature.bind_partial(**{name: value})
        except TypeError:
            raise InputError(f"{name} does not apply to {command}") from None
    enable_compilation_cache()
    # JAX refuses once it has started, as it has when a program calls `main` itself.
    with contextlib.suppress(RuntimeError):
        ris_jax.use_all_cores()
    result = call(**typed)
    if not isinstance(result, Path):
        print(f"{result}\n")
    print(f"written to {getattr(result, 'folder', result)}", flush=True)


def _show_config(command: str, typed: dict[str, Any]) -> None:
    from ris_jax.experiments.config import configure
    from ris_jax.figures.command import planned

    if command == "show figure":
        _, figures = planned(**{k: typed[k] for k in ("name", "budget", "out") if k in typed})
        runs = {str(run.folder): run.experiment.to_json() for one in figures for run in one.runs}
        print(json.dumps(runs, indent=2))
        return
    typed = {name: value for name, value in typed.items() if name not in ("out", "mat", "lean")}
    print(json.dumps(configure(learns=command == "show train", **typed).to_json(), indent=2))
