"""The runs under a folder as one tidy table, with intervals over seeds."""

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ris_jax.experiments import folder as files
from ris_jax.experiments.statistics import interval
from ris_jax.fields import InputError
from ris_jax.report.sweep_tables import markdown

REPEATS = ("seed", "seeds", "test_seed", "methods", "run", "scenario._target_", "agent._target_")
"""Runs that differ in these alone are repeats of one point."""
FIRST = ("scenario.name", "agent.name", "bits")


@dataclasses.dataclass(frozen=True, repr=False)
class Sweep:
    """``pandas.DataFrame(sweep.rows)`` is the table. It prints as Markdown."""

    folder: Path
    fields: list[str]
    """The swept fields."""
    rows: list[dict[str, Any]]
    """One for each point and method."""
    seed_rows: list[dict[str, Any]]
    """One for each point, method and seed."""
    problems: list[dict[str, str]]
    """Each job that has no result, with its ``run``, ``status`` and ``reason``."""

    def __repr__(self) -> str:
        return markdown(self.fields, self.rows, self.problems)

    _repr_markdown_ = __repr__


class _Run(NamedTuple):
    name: str
    result: dict[str, Any]
    config: dict[str, Any]
    seed: int
    test_seed: int


def gather(runs: str | Path) -> Sweep:
    """Every run under the folder `runs`, at any depth. Nothing is written."""
    root = Path(runs).expanduser()
    if not root.is_dir():
        raise InputError(f"runs: {root} is not a folder")
    finished, problems = [], []
    for folder in _job_folders(root):
        name = str(folder.relative_to(root))
        try:
            status, found = _inspect(folder)
        except InputError as error:
            status, found = "unreadable", str(error)
        if status == "finished":
            finished.append(_run(name, found))
        elif status:
            problems.append({"run": name, "status": status, "reason": found})
    if not finished and not problems:
        raise InputError(f"runs: there is no run under {root}")
    fields = _swept_fields([run.config for run in finished])
    points: dict[tuple[Any, ...], list[_Run]] = {}
    for run in finished:
        points.setdefault(tuple(run.config.get(field) for field in fields), []).append(run)
    rows, seed_rows = [], []
    for values in sorted(points, key=lambda values: list(map(value_order, values))):
        point = dict(zip(fields, values, strict=True))
        for row, each_seed in _summarise(points[values]):
            rows.append(point | row)
            seed_rows += [point | one for one in each_seed]
    return Sweep(root, fields, rows, seed_rows, problems)


def value_order(value: Any) -> tuple[bool, Any]:
    """A sort key that puts numbers in order, and words after them."""
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def _job_folders(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(c for c in children if c != files.CHECKPOINTS and c[0] != ".")
        if {files.CONFIG, files.RESULT, files.JOB} & set(names):
            yield Path(folder)


def _inspect(folder: Path) -> tuple[str, Any]:
    """A status, with the result or the reason. It is empty for a folder that owes no result."""
    asked, result = (
        files.read_json(folder / name) if (folder / name).exists() else {}
        for name in (files.CONFIG, files.RESULT)
    )
    if result and result["config"]["steps"] == (asked or result)["config"]["steps"]:
        return "finished", result
    if (folder / files.ERROR).exists():
        return "failed", (folder / files.ERROR).read_text(encoding="utf-8").strip()
    if not asked:
        return "not started", ""
    expected = asked["command"] == files.GRID and asked["config"]["grid"][-1]
    if asked["command"] == "sample" or (expected and (folder / files.safe_name(expected)).exists()):
        return "", None
    return "unfinished", "running or interrupted; the same command resumes it"


def _run(name: str, result: dict[str, Any]) -> _Run:
    flat = files.dotted({**result["config"], "agent": result["config"]["agent"] or {}})
    seed = flat["seed"]
    test_seed = seed if flat["test_seed"] is None else flat["test_seed"]
    config = {
        field: json.dumps(value) if isinstance(value, list) else value
        for field, value in flat.items()
        # A scenario's own seeds follow the test seed unless they are set.
        if field not in REPEATS and not (field.endswith("_seed") and value == test_seed)
    }
    return _Run(name, result, config, seed, test_seed)


def _swept_fields(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Enough fields to tell the configs apart. Those that only follow from others are left out."""
    names = dict.fromkeys(name for config in configs for name in config)
    groups: list[Any] = [()] * len(configs)
    swept = []
    for name in sorted(names, key=_cause_first):
        split = [(*group, config.get(name)) for group, config in zip(groups, configs, strict=True)]
        if len(set(split)) > len(set(groups)):
            groups = split
            swept.append(name)
    return swept


def _cause_first(name: str) -> tuple[int, bool]:
    return FIRST.index(name) if name in FIRST else len(FIRST), not name.startswith("scenario.")


def _summarise(runs: Sequence[_Run]) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """For each method at one point, its row and the rows of its seeds."""
    names = dict.fromkeys(name for run in runs for name in run.result["methods"])
    seeds = {name: _each_seed(runs, name) for name in names}
    means = {name: _over_seeds(rows, "mean")[0] for name, rows in seeds.items()}
    first = runs[0].result
    shared = [
        name
        for name in names
        if all("per_seed" not in run.result["methods"].get(name, {"per_seed": 0}) for run in runs)
        and np.isfinite(means[name])
    ]
    best = (max if first["higher_is_better"] else min)(shared, key=means.__getitem__, default=None)
    baseline = {run.name: _number(run.result["methods"][best]["mean"]) for run in runs if best}
    for name, rows in seeds.items():
        for row in rows:
            row["difference"] = row["mean"] - baseline.get(row["run"], np.nan)
        value, gap = _over_seeds(rows, "mean"), _over_seeds(rows, "difference")
        sources = [run.result for run in runs if run.name in {row["run"] for row in rows}]
        if len(sources) == 1:
            # One run knows its scores draw by draw, so its own intervals are the better ones.
            entry = sources[0]["methods"][name]
            value = _limits(entry)
            known = best == sources[0]["best_solver"] and "difference" in entry
            gap = _limits(entry["difference"]) if known else (gap[0], np.nan, np.nan)
        seconds = np.mean([result["methods"][name]["seconds_per_sample"] for result in sources])
        summary = {"method": name, "metric": first["metric"], "unit": first["unit"]}
        summary |= {"seeds": len(rows), **dict(zip(("mean", "low", "high"), value, strict=True))}
        summary["best_solver"] = best
        summary |= zip(("difference", "difference_low", "difference_high"), gap, strict=True)
        yield summary | {"seconds_per_sample": float(seconds)}, rows


def _each_seed(runs: Sequence[_Run], method: str) -> list[dict[str, Any]]:
    """A seed that two runs share counts once, and a solver counts once on each set of draws."""
    rows = {}
    for run in runs:
        if entry := run.result["methods"].get(method):
            solved = {run.test_seed: entry["mean"]}
            learned = dict(enumerate(entry.get("per_seed", ()), run.seed))
            for seed, mean in (learned or solved).items():
                row = {"method": method, "seed": seed, "test_seed": run.test_seed, "run": run.name}
                rows[seed, run.test_seed] = row | {"mean": _number(mean)}
    return list(rows.values())


def _over_seeds(rows: Sequence[Mapping[str, Any]], column: str) -> tuple[float, float, float]:
    by_draws: dict[int, list[float]] = {}
    for row in rows:
        by_draws.setdefault(row["test_seed"], []).append(row[column])
    groups = list(by_draws.values())
    # Seeds scored on the same draws share their luck, so across sets of draws they count as one.
    return interval(np.array([groups[0] if len(groups) == 1 else list(map(np.mean, groups))]))


def _limits(estimate: Mapping[str, Any]) -> tuple[float, float, float]:
    low, high = estimate["ci95"]
    return _number(estimate["mean"]), _number(low), _number(high)


def _number(value: float | None) -> float:
    return np.nan if value is None else value
