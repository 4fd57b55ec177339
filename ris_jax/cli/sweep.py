"""The folders of a sweep's jobs."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from ris_jax.cli.arguments import LAUNCHER_FIELDS, top_field
from ris_jax.experiments import folder as files
from ris_jax.experiments import writing
from ris_jax.experiments.formats import read_json
from ris_jax.experiments.plans import Plan

LABEL_LENGTH = 48
OUTPUT_FIELDS = ("out", "mat", "lean", "overwrite", "tensorboard", "steps")
"""More steps continue a job, so like the others they name no folder unless they are swept."""


def named_folder(overrides: list[str]) -> Path:
    """Make the folder named after this job, given the whole sweep's `overrides`.

    The first job also makes all the others', so that ``report`` sees the jobs that never start.
    """
    hydra = HydraConfig.get()
    if hydra.sweep.subdir != ".":
        return Path(hydra.runtime.output_dir)
    root, every = Path(hydra.sweep.dir), _whole_sweep(overrides)
    swept = [one.key_or_group for one in every if one.is_sweep_override()]
    if hydra.job.num == 0 and hydra.runtime.choices["hydra/sweeper"] == "basic":
        for job in itertools.product(*map(_each_value, every)):
            _make(root, job, swept)
    return _make(root, hydra.overrides.task, swept)


def folder_of(plan: Plan, named: Path, overrides: list[str], chosen: bool) -> Path:
    """The folder that already holds this run, under whatever name, or else the `named` one.

    If that holds another run and the user has not `chosen` where the sweep goes, a new one.
    """
    if HydraConfig.get().sweep.subdir != ".":
        return named
    taken = (named / files.CONFIG).exists()
    if taken and not plan.mismatch(read_json(named / files.CONFIG)):
        return named
    shelf = files.Shelf(named.parent)
    swept = [one.key_or_group for one in _whole_sweep(overrides) if one.is_sweep_override()]
    if not (found := shelf.find(plan, same_steps="steps" in swept)):
        return shelf.place(plan) if taken and not chosen else named
    if not taken:
        with contextlib.suppress(OSError):
            writing.remove_ours(named)
            for name in (files.JOB, writing.LEDGER):
                (named / name).unlink(missing_ok=True)
            named.rmdir()
    return found


def _whole_sweep(overrides: list[str]) -> list[Override]:
    """With those of ``hydra.sweeper.params``. The last of each field counts."""
    listed = HydraConfig.get().sweeper.get("params") or {}
    texts = [*(f"{name}={values}" for name, values in listed.items()), *overrides]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    return list({one.get_key_element(): one for one in parser.parse_overrides(texts)}.values())


def _each_value(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [f"{override.get_key_element()}={override.get_value_element_as_str()}"]
    return [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]


def _make(root: Path, overrides: Iterable[str], swept: list[str]) -> Path:
    """The swept values say which job it is, and a digest of all its overrides keeps it apart."""
    unnamed = {*LAUNCHER_FIELDS, *OUTPUT_FIELDS} - set(swept)
    kept = sorted(item for item in overrides if top_field(item) not in unnamed)
    fields = (item.lstrip("+").replace("'", "").partition("=") for item in kept)
    label = ",".join(
        f"{name.rpartition('.')[2]}={value.rpartition('/')[2]}"
        for name, _, value in fields
        if name in swept
    )
    digest = files.short_digest(" ".join(kept))
    folder = root / f"{writing.safe_name(label or 'job')[:LABEL_LENGTH]}-{digest}"
    writing.make_folder(folder)
    # Not replaced atomically, because two jobs may write these same lines at once.
    with (
        contextlib.suppress(FileExistsError),
        (folder / files.JOB).open("x", encoding="utf-8") as file,
    ):
        file.writelines(f"{item}\n" for item in kept)
    return folder
