"""The folders of a sweep's jobs."""

from collections.abc import Iterable
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser

from ris_jax.experiments import folder as files

LAUNCHER_FIELDS = ("cluster", "hydra")


def job_folder(overrides: list[str]) -> Path:
    """Make this job's folder, given the whole sweep's `overrides`.

    The first job also makes all the others', so that ``report`` sees the jobs that never start.
    """
    hydra = HydraConfig.get()
    parsed = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides(
        overrides
    )
    # More steps continue a job, unless the sweep compares their numbers.
    swept = {override.key_or_group for override in parsed if override.is_sweep_override()}
    unnamed = {"out", *LAUNCHER_FIELDS} | ({"steps", "mat", "lean"} - swept)
    if hydra.job.num == 0 and hydra.runtime.choices["hydra/sweeper"] == "basic":
        for job in BasicSweeper.split_arguments(parsed, None)[0]:
            _make(Path(hydra.sweep.dir), job, unnamed)
    return _make(Path(hydra.sweep.dir), hydra.overrides.task, unnamed)


def _make(root: Path, overrides: Iterable[str], unnamed: set[str]) -> Path:
    """Named after the overrides, so that a longer sweep resumes the jobs of a shorter one."""
    kept = sorted(item for item in overrides if top_field(item) not in unnamed)
    folder = root / files.safe_name(",".join(kept) or "default")
    files.make_folder(folder)
    if not (folder / files.JOB).exists():
        # Not replaced atomically, because two jobs may write these same lines at once.
        (folder / files.JOB).write_text("".join(f"{item}\n" for item in kept), encoding="utf-8")
    return folder


def top_field(override: str) -> str:
    """The top-level field that an override sets, or a part of."""
    return override.lstrip("+~").replace("/", "=").replace(".", "=").partition("=")[0]
