"""The runs under a folder as one tidy table, with intervals over seeds."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments import folder as files
from ris_jax.experiments import writing
from ris_jax.experiments.formats import read_json
from ris_jax.experiments.results import rivals
from ris_jax.experiments.statistics import interval
from ris_jax.fields import InputError, checked, require_known
from ris_jax.report.setting import setting
from ris_jax.report.sweep_points import Run, points, value_order
from ris_jax.report.sweep_tables import markdown

Names = tuple[str, ...] | None
METRIC_COLUMNS = ("method", "metric", "unit", "seeds", "mean", "low", "high")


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
    metric_rows: list[dict[str, Any]]
    """One for each point, method and metric."""
    problems: list[dict[str, str]]
    """Each job that has no result, with its ``run``, ``status`` and ``reason``."""
    heading: list[str]
    """The sizes, links, power and noise that the runs share."""

    def __repr__(self) -> str:
        return markdown(self.heading, self.fields, self.rows, self.problems)

    _repr_markdown_ = __repr__


def gather(
    runs: str | Path, *, metric: str | None = None, methods: str | Sequence[str] | None = None
) -> Sweep:
    """Every run under the folder `runs`, at any depth. Nothing is written.

    The rows are of `metric`, by default each run's own, and of `methods`, by default all.
    """
    methods = checked("methods", [methods] if isinstance(methods, str) else methods, Names)
    root = Path(runs).expanduser()
    if not root.is_dir():
        raise InputError(f"runs: {root} is not a folder")
    finished, problems = [], []
    for folder in _job_folders(root):
        name = str(folder.relative_to(root))
        try:
            status, found = _inspect(folder)
        except InputError as error:
            problems.append({"run": name, "status": "unreadable", "reason": str(error)})
            continue
        if status == "finished":
            finished.append(Run(name, found))
        elif status:
            problems.append({"run": name, "status": status, "reason": found})
    if not finished and not problems:
        raise InputError(f"runs: there is no run under {root}")
    fields, at = points(finished)
    metrics = dict.fromkeys(name for run in finished for name in run.units)
    for name in methods or ():
        require_known(
            name, dict.fromkeys(n for r in finished for n in r.result["methods"]), "method"
        )
    if checked("metric", metric, str | None):
        require_known(metric, metrics, "metric")
    rows, seed_rows, metric_rows = [], [], []
    for values in sorted(at, key=lambda values: list(map(value_order, values))):
        point = dict(zip(fields, values, strict=True))
        for name in (first := at[values][0]).units:
            measured = [run.measured_in(name) for run in at[values] if name in run.units]
            found = {row["method"]: (row, seeds) for row, seeds in _summarise(measured)}
            for row, each_seed in (found[one] for one in methods or found if one in found):
                metric_rows.append(point | {column: row[column] for column in METRIC_COLUMNS})
                if name == (metric or first.result["metric"]):
                    rows.append(point | row)
                    seed_rows += [point | one for one in each_seed]
    return Sweep(root, fields, rows, seed_rows, metric_rows, problems, _heading(finished))


def _job_folders(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(c for c in children if c != files.CHECKPOINTS and c[0] != ".")
        if {files.CONFIG, files.RESULT, files.JOB} & set(names):
            yield Path(folder)


def _inspect(folder: Path) -> tuple[str, Any]:
    """A status, with the result or the reason. It is empty for a folder that owes no result."""
    asked, result = (
        read_json(folder / name) if (folder / name).exists() else {}
        for name in (files.CONFIG, files.RESULT)
    )
    if result and result["config"]["steps"] >= (asked or result)["config"]["steps"]:
        return "finished", result
    error, listed = folder / files.ERROR, (folder / writing.LEDGER).exists()
    if writing.is_ours(error) if listed else error.exists():
        return "failed", error.read_text(encoding="utf-8", errors="replace").strip()
    if not asked:
        return "not started", ""
    expected = asked["command"] == files.GRID and asked["config"]["grid"][-1]
    if asked["command"] == "sample" or (
        expected and (folder / writing.safe_name(expected)).exists()
    ):
        return "", None
    return "unfinished", "running or interrupted; the same command resumes it"


def _heading(runs: Sequence[Run]) -> list[str]:
    """For each scenario, what all its runs share. The rest is in the columns."""
    shared: dict[str, list[str]] = {}
    for run in runs:
        name, own = run.fields["scenario.name"], setting(run.result)
        shared[name] = [part for part in shared.get(name, own) if part in own]
    return [" ".join(f"{name}: {', '.join(parts)}".split()) for name, parts in shared.items()]


def _summarise(runs: Sequence[Run]) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """For each method at one point, its row and the rows of its seeds."""
    names = dict.fromkeys(name for run in runs for name in run.result["methods"])
    seeds = {name: _each_seed(runs, name) for name in names}
    means = {name: np.mean(_by_draws(rows, "mean")) for name, rows in seeds.items()}
    first = runs[0].result
    kinds = {
        name: first["methods"][name]["kind"]
        for name in names
        if all(name in run.result["methods"] for run in runs) and np.isfinite(means[name])
    }
    shared = rivals(kinds) * (first["higher_is_better"] is not None)
    best = (max if first["higher_is_better"] else min)(shared, key=means.__getitem__, default=None)
    baseline = {run.name: _number(run.result["methods"][best]["mean"]) for run in runs if best}
    for name, rows in seeds.items():
        for row in rows:
            row["difference"] = row["mean"] - baseline.get(row["run"], np.nan)
        used = {row["run"] for row in rows}
        sources = [run.result for run in runs if run.name in used]
        entries = [result["methods"][name] for result in sources]
        gaps = [
            entry.get("difference") if result["best_solver"] == best else None
            for result, entry in zip(sources, entries, strict=True)
        ]
        common = _common_share(first, len({row["test_seed"] for row in rows}))
        value = _pooled(_by_draws(rows, "mean"), entries, common)
        gap = _pooled(_by_draws(rows, "difference"), gaps, common)
        summary = {"method": name, "metric": first["metric"], "unit": first["unit"]}
        summary |= {"seeds": len(rows), **dict(zip(("mean", "low", "high"), value, strict=True))}
        summary["best_solver"] = best
        summary |= zip(("difference", "difference_low", "difference_high"), gap, strict=True)
        seconds = [_number(entry["seconds_per_sample"]) for entry in entries]
        counts = [entry["violations"] or 0 for entry in entries]
        broken = sum(one["mean"] if isinstance(one, dict) else one for one in counts)
        yield summary | {"seconds_per_sample": float(np.mean(seconds)), "violations": broken}, rows


def _each_seed(runs: Sequence[Run], method: str) -> list[dict[str, Any]]:
    """A seed that two runs share counts once, and a solver counts once on each set of draws."""
    rows = {}
    for run in runs:
        for seed, mean in run.means(method).items() if method in run.result["methods"] else ():
            row = {"method": method, "seed": seed, "test_seed": run.test_seed, "run": run.name}
            rows[seed, run.test_seed] = row | {"mean": mean}
    return list(rows.values())


def _by_draws(rows: Sequence[Mapping[str, Any]], column: str) -> list[float]:
    """Seeds scored on the same draws share their luck, so across sets they count as one."""
    sets: dict[int, list[float]] = {}
    for row in rows:
        sets.setdefault(row["test_seed"], []).append(row[column])
    groups = list(sets.values())
    return groups[0] if len(groups) == 1 else [float(np.mean(group)) for group in groups]


def _common_share(result: Mapping[str, Any], sets: int) -> float:
    """How much of a run's variance over draws all runs have in common, which no repeat removes."""
    stored = result["config"]["scenario"].get("draws")
    if sets == 1 or (stored and result["config"]["scenario"].get("split_seed") is None):
        return 1.0
    return result["samples"] / stored if stored else 0.0


def _pooled(
    values: Sequence[float], estimates: Sequence[Mapping[str, Any] | None], common: float
) -> tuple[float, float, float]:
    """The mean, with the spread between the runs and the part of their own that they share."""
    mean, _, high = interval(np.array([values]))
    own = np.array(
        [np.ptp(list(map(_number, one["ci95"]))) / 2 if one else np.nan for one in estimates]
    )
    if len(estimates) == 1:
        # One run knows its scores draw by draw, so its own interval is the better one.
        half_width = float(own[0])
    else:
        known = own[np.isfinite(own)]
        half_width = float(
            np.hypot(high - mean, np.sqrt(common) * known.mean() if known.size else 0)
        )
        # Equal results of one flight say nothing of a spread either.
        half_width = half_width if known.size or half_width else np.nan
    return mean, float(mean - half_width), float(mean + half_width)


def _number(value: float | None) -> float:
    return np.nan if value is None else value
