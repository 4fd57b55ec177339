"""Several runs in one plot: their learning curves, and the distributions of their scores."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from ris_jax.experiments import folder as files
from ris_jax.experiments.formats import read_json
from ris_jax.experiments.statistics import interval
from ris_jax.experiments.writing import write_plain_csv
from ris_jax.report.labels import Labels
from ris_jax.report.style import COLUMN_INCHES, figure, line_style
from ris_jax.report.sweep import Sweep

STEMS = ("learning_curves", "distribution")
MOST_CURVES, QUANTILES = 14, 201

type Rows = Sequence[Mapping[str, Any]]


def plot_overlays(sweep: Sweep, folder: Path, labels: Labels) -> None:
    """Each of `STEMS` that has at most `MOST_CURVES` curves, all of one metric."""
    first, groups = sweep.rows[0], dict[str, list[Mapping[str, Any]]]()
    if len({row["metric"] for row in sweep.rows}) > 1:
        return
    for row in sweep.seed_rows:
        own = [
            labels.setting(f, row[f])
            for f in sweep.fields
            if row[f] is not None and f != "agent.name"
        ]
        groups.setdefault(", ".join([labels.name(row["method"]), *own]), []).append(row)
    quantity = labels.name(first["metric"], first["unit"])
    curves = _gathered(groups, lambda rows: _learning(sweep.folder, rows, first["metric"]))
    _draw(folder / STEMS[0], curves, "Environment steps", quantity)
    curves = _gathered(groups, lambda rows: _quantiles(sweep.folder, rows, first["metric"]))
    _draw(folder / STEMS[1], curves, quantity, "Share of draws at or below")


def _gathered(
    groups: Mapping[str, Rows], read: Callable[[Rows], Iterator[dict[str, float]]]
) -> dict[str, list[dict[str, float]]]:
    curves = {}
    for label, rows in groups.items():
        if points := list(read(rows)):
            curves[label] = points
        if len(curves) > MOST_CURVES:
            return {}
    return curves


def _learning(root: Path, rows: Rows, metric: str) -> Iterator[dict[str, float]]:
    """Over the seeds, at the steps that all have."""
    each = []
    for row in rows:
        run = root / row["run"]
        if not (path := run / f"{files.CURVE}.csv").is_file():
            return
        result = read_json(run / files.RESULT)
        if (result["metric"], result["config"]["agent"]["name"]) != (metric, row["method"]):
            return
        with path.open(encoding="utf-8") as file:
            lines, column = csv.DictReader(file), f"seed_{row['seed']}"
            each.append({int(line["step"]): float(line[column]) for line in lines})
    for step in sorted(set.intersection(*map(set, each))):
        mean, low, high = interval(np.array([[curve[step]] for curve in each]))
        yield {"x": step, "y": mean, "low": low, "high": high}


def _quantiles(root: Path, rows: Rows, metric: str) -> Iterator[dict[str, float]]:
    """Of all seeds and draws together."""
    name, values = f"{rows[0]['method']}_{metric}", []
    for path in dict.fromkeys(root / row["run"] / files.SCORES for row in rows):
        if path.is_file():
            with np.load(path, allow_pickle=False) as scores:
                values += [scores[name].ravel()] if name in scores else []
    if sum(map(len, values)) > len(values):
        shares = np.linspace(0, 1, QUANTILES)
        places = np.quantile(np.concatenate(values), shares, method="inverted_cdf")
        yield from ({"x": x, "y": y} for x, y in zip(places.tolist(), shares.tolist(), strict=True))


def _draw(stem: Path, curves: Mapping[str, Rows], x_label: str, y_label: str) -> None:
    if not curves:
        return
    with figure(stem, (COLUMN_INCHES, 2.5 + 0.16 * len(curves)), {"font.size": 8}) as drawing:
        axes = drawing.subplots()
        for place, points in enumerate(curves.values()):
            columns = {name: [point[name] for point in points] for name in points[0]}
            (line,) = axes.plot(columns["x"], columns["y"], **line_style(place))
            if "low" in columns:
                limits = columns["x"], columns["low"], columns["high"]
                axes.fill_between(*limits, color=line.get_color(), alpha=0.2, linewidth=0)
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(xlabel=x_label, ylabel=y_label)
        drawing.legend(axes.lines, list(curves), loc="outside upper center")
    write_plain_csv(stem, ({"curve": name, **point} for name in curves for point in curves[name]))
