"""One job of the command: from its composed config to the Python call and the table."""

import contextlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

import ris_jax
from ris_jax import presets
from ris_jax.cli import sweep
from ris_jax.cli.arguments import CLASS_GROUPS
from ris_jax.cli.cache import enable_compilation_cache
from ris_jax.cli.composing import PLANNED_COMMANDS, plan_of, typed_fields
from ris_jax.experiments.folder import CONFIG, note_failure
from ris_jax.fields import InputError, require_known

CALLS = {"report": "write_report"}
"""Python calls that are not named after their command."""


class Refusal(BaseException):
    """Carries an `InputError` past Hydra, which adds a line of its own to any `Exception`."""


class Job(NamedTuple):
    """What every job of one command line does."""

    command: str
    sweep: list[str] | None
    """The whole sweep's overrides, if each job gets a folder of its own."""
    show: str | None = None
    package: str | None = None

    def run(self, config: DictConfig) -> float | None:
        """For a sweeper, a training's validation score, or else the first method's mean."""
        # JAX refuses once it has started, as it has when a program calls `main` itself.
        with contextlib.suppress(RuntimeError):
            ris_jax.use_all_cores()
        try:
            return self._run(config)
        except InputError as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:
                raise
            raise Refusal(error) from error

    def _run(self, config: DictConfig) -> float | None:
        hydra, typed = HydraConfig.get(), typed_fields(config)
        for group in CLASS_GROUPS:
            # Reading it names a file that is empty, which Hydra takes in silence.
            presets.read_preset(group, hydra.runtime.choices.get(group) or "")
        if self.show:
            return self._show(typed)
        if int(os.environ.get("SLURM_RESTART_COUNT", 0)):
            # A requeued job resumes what it began.
            typed.pop("overwrite", None)
        if self.sweep is None:
            if hydra.run.dir != ".":
                if "out" in typed:
                    raise InputError("give out or hydra.run.dir, not both")
                typed["out"] = Path(hydra.runtime.cwd, hydra.run.dir)
            return self._call(typed)
        folder = sweep.named_folder(self.sweep)
        try:
            if self.command in PLANNED_COMMANDS:
                plan, chosen = plan_of(self.command, typed), "out" in typed
                folder = sweep.folder_of(plan, folder, self.sweep, chosen)
            return self._call(typed | {"out": folder})
        except Exception as error:
            # Hydra goes on with the other jobs and raises only the first failure.
            print(f"job {folder} failed: {error}", file=sys.stderr)
            if not (folder / CONFIG).exists():
                note_failure(folder, error)
            raise

    def _call(self, typed: dict[str, Any]) -> float | None:
        call = getattr(ris_jax, CALLS.get(self.command, self.command))
        signature = inspect.signature(call)
        for name, value in typed.items():
            try:
                signature.bind_partial(**{name: value})
            except TypeError:
                raise InputError(f"{name} does not apply to {self.command}") from None
        enable_compilation_cache()
        result = call(**typed)
        if not isinstance(result, Path):
            print(f"{result}\n")
        print(f"written to {getattr(result, 'folder', result)}", flush=True)
        if not isinstance(result, ris_jax.Result):
            return None
        if self.command == "train":
            return result.validation_score
        return next(iter(result.methods.values()))["mean"]

    def _show(self, typed: dict[str, Any]) -> None:
        shown: Any = typed
        if self.command in PLANNED_COMMANDS:
            shown = plan_of(self.command, typed).config
        elif self.command == "figure":
            from ris_jax.figures.building import planned

            known = inspect.signature(planned).parameters
            _, figures = planned(**{name: typed[name] for name in known if name in typed})
            shown = {
                str(run.folder): run.experiment.to_json() for one in figures for run in one.runs
            }
        for name in self.package.split(".") if self.package else ():
            require_known(name, shown if isinstance(shown, dict) else (), "package")
            shown = shown[name]
        text = json.dumps(shown, indent=2)
        if self.show == "yaml":
            text = yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=True).rstrip()
        print(text)
