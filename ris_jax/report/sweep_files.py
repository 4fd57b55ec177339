"""A sweep's tables, and a plot over each swept field with its numbers beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ris_jax.experiments import folder as files
from ris_jax.report.style import figure, method_style
from ris_jax.report.sweep import Sweep, value_order
from ris_jax.report.sweep_tables import Rows, latex

PANEL_COLUMNS, MOST_PANELS = 3, 12
LABEL_LENGTH = 40


def write_sweep(sweep: Sweep, folder: Path) -> None:
    """Write ``results.csv``, ``.md`` and ``.tex``, ``seeds.csv``, and ``by_FIELD`` plots."""
    files.make_folder(folder)
    files.write_text(folder / "results.md", repr(sweep))
    if not sweep.rows:
        return
    files.write_csv(folder / "results.csv", sweep.rows)
    files.write_csv(folder / "seeds.csv", sweep.seed_rows)
    files.write_text(folder / "results.tex", latex(sweep.fields, sweep.rows))
    # Agents are told apart as methods, so they are an axis only where nothing else is.
    fields = [field for field in sweep.fields if field != "agent.name"] or sweep.fields
    for field in fields:
        panels: dict[tuple[str, ...], list[Any]] = {}
        for row in sweep.rows:
            fixed = [_label(f"{other}={row[other]}") for other in fields if other != field]
            whole = [str(row[other]) for other in fields if other != field]
            quantity = f"{row['metric'].replace('_', ' ')} ({row['unit']})"
            panels.setdefault((quantity, "\n".join(fixed), *whole), []).append(row)
        listed = list(panels.items())
        for page, start in enumerate(range(0, len(listed), MOST_PANELS), 1):
            stem = files.safe_name(f"by_{field}" + f"_{page}" * (page > 1))
            _plot(folder / stem, field, listed[start : start + MOST_PANELS])


def _plot(stem: Path, field: str, panels: Sequence[tuple[tuple[str, ...], Rows]]) -> None:
    columns = min(len(panels), PANEL_COLUMNS)
    lines = -(-len(panels) // columns)
    numbers = []
    with figure(stem, (3.2 * columns + 1.7, 2.8 * lines)) as drawing:
        legend: dict[str, Any] = {}
        for number, ((quantity, title, *_), rows) in enumerate(panels, 1):
            axes = drawing.add_subplot(lines, columns, number)
            axes.set(xlabel=field, ylabel=quantity)
            axes.set_title(title, fontsize="medium")
            numbers += [{"panel": number} | point for point in _draw(axes, field, rows)]
            handles, labels = axes.get_legend_handles_labels()
            legend |= zip(labels, handles, strict=True)
        drawing.legend(legend.values(), legend, loc="outside right upper")
    names = dict.fromkeys(name for point in numbers for name in point)
    rows = [{name: point.get(name, np.nan) for name in names} for point in numbers]
    files.write_csv(stem.with_name(f"{stem.name}.csv"), rows)


def _draw(axes: Axes, field: str, rows: Rows) -> list[dict[str, Any]]:
    """One line with error bars for each method, and the numbers drawn at each x."""
    values = sorted({row[field] for row in rows}, key=value_order)
    numeric = all(type(value) in (int, float) for value in values)
    points = {value: {"x": value if numeric else place} for place, value in enumerate(values)}
    by_method: dict[str, dict[Any, Any]] = {}
    for row in rows:
        by_method.setdefault(row["method"], {})[row[field]] = row["mean"], row["low"], row["high"]
    for method, limits in by_method.items():
        shown = [value for value in values if value in limits]
        mean, low, high = np.array([limits[value] for value in shown]).T
        x = [points[value]["x"] for value in shown]
        axes.errorbar(x, mean, (mean - low, high - mean), label=method, **method_style(method))
        for value in shown:
            points[value] |= zip(
                (method, f"{method}_low", f"{method}_high"), limits[value], strict=True
            )
    if not numeric:
        labels = [_label(str(value)) for value in values]
        axes.set_xticks(range(len(values)), labels, rotation=20, ha="right", rotation_mode="anchor")
    elif values[0] > 0 and values[-1] >= 50 * values[0]:
        axes.set_xscale("log")
        # The default labels are mathematical text, which the style turns off.
        axes.xaxis.set_major_formatter("{x:g}")
    elif len(values) <= 8:
        axes.set_xticks(values)
    return list(points.values())


def _label(text: str) -> str:
    return text if len(text) <= LABEL_LENGTH else f"{text[:16]}...{text[19 - LABEL_LENGTH :]}"
