"""One job of the command: from its composed config to the Python call and the table."""

import json
import sys
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ris_jax.cli.cache import enable_compilation_cache
from ris_jax.fields import InputError


def run_job(command: str, config: DictConfig) -> None:
    """Call the function of `ris_jax.api` that is named `command`, and print its result."""
    from ris_jax import api
    from ris_jax.experiments.config import configure

    composed: Any = OmegaConf.to_container(config, resolve=True)
    # Null means "not typed", so that tuned and saved values show through.
    typed = {name: value for name, value in composed.items() if value not in (None, {})}
    if command.startswith("show "):
        typed = {name: value for name, value in typed.items() if name not in ("out", "mat")}
        experiment = configure(learns=command == "show train", **typed)
        print(json.dumps(experiment.to_json(), indent=2))
        return
    enable_compilation_cache()
    sweeping = HydraConfig.get().mode == RunMode.MULTIRUN
    if sweeping:
        typed["out"] = _job_folder()
    try:
        result = getattr(api, command)(**typed)
    except InputError as error:
        if sweeping:
            # Hydra goes on with the other jobs and raises only the first failure.
            print(f"job {typed['out']} failed: {error}", file=sys.stderr)
        raise
    if isinstance(result, api.Result):
        print(f"{result}\n")
    print(f"written to {getattr(result, 'folder', result)}", flush=True)


def _job_folder() -> Path:
    """Named after the overrides, so that a longer sweep resumes the jobs of a shorter one."""
    from ris_jax.experiments.folder import safe_name

    hydra = HydraConfig.get()
    left_out = hydra.job.config.override_dirname.exclude_keys
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)
    kept = sorted(item for item in overrides if item.partition("=")[0] not in left_out)
    return Path(hydra.sweep.dir) / safe_name(",".join(kept) or "default")
