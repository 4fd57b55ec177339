"""A sweep's tables, and a plot over each swept field with its numbers beside it."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ris_jax.experiments import writing as files
from ris_jax.report.style import figure, method_style
from ris_jax.report.sweep import Sweep, value_order
from ris_jax.report.sweep_tables import Rows, latex

PANEL_COLUMNS, MOST_PANELS = 3, 12
LABEL_LENGTH = 40
TABLES = ("results.md", "results.csv", "results.tex", "seeds.csv")
PLOT_KINDS = ("png", "pdf", "csv")

type Panels = Sequence[tuple[tuple[str, ...], Rows]]


def write_sweep(sweep: Sweep, folder: Path) -> None:
    """Write ``results.csv``, ``.md`` and ``.tex``, ``seeds.csv``, and ``by_FIELD`` plots."""
    plots = dict(_pages(sweep))
    names = [*TABLES, *(f"{stem}.{kind}" for stem in plots for kind in PLOT_KINDS)]
    files.make_folder(folder)
    if _is_unlisted_report(folder):
        drawn = [path.stem for path in folder.glob("by_*.pdf")]
        earlier = [f"{stem}.{kind}" for stem in drawn for kind in PLOT_KINDS]
        files.adopt(folder / name for name in (*TABLES, *earlier))
    files.require_free(folder, names)
    for pattern in (*TABLES, "by_*"):
        files.remove_ours(folder, pattern)
    files.write_text(folder / "results.md", repr(sweep))
    if not sweep.rows:
        return
    files.write_csv(folder / "results.csv", sweep.rows)
    files.write_csv(folder / "seeds.csv", sweep.seed_rows)
    files.write_text(folder / "results.tex", latex(sweep.heading, sweep.fields, sweep.rows))
    for stem, (field, panels) in plots.items():
        _plot(folder / stem, field, panels)


def _is_unlisted_report(folder: Path) -> bool:
    """Whether a release that kept no list of its files wrote a report here."""
    if (folder / files.LEDGER).exists() or not (folder / "results.md").is_file():
        return False
    first = b" ".join((folder / "results.md").read_bytes().partition(b"\n")[0].split())
    return first.endswith((b"| paired difference | 95% interval | ms per draw |", b"a result:"))


def _pages(sweep: Sweep) -> Iterator[tuple[str, tuple[str, Panels]]]:
    """Each plot's name, its x axis and its panels."""
    # Agents are told apart as methods, so they are an axis only where nothing else is.
    fields = [field for field in sweep.fields if field != "agent.name"] or sweep.fields
    # Fields that change together are one axis, or the change would seem due to one of them.
    together: dict[tuple[int, ...], list[str]] = {}
    for field in fields:
        first: dict[object, int] = {}
        pattern = tuple(first.setdefault(row[field], len(first)) for row in sweep.rows)
        together.setdefault(pattern, []).append(field)
    for own in together.values():
        axis, others = ", ".join(own), [field for field in fields if field not in own]
        panels: dict[tuple[str, ...], list[Any]] = {}
        for row in sweep.rows:
            fixed = [_label(f"{other}={row[other]}") for other in others]
            quantity = f"{row['metric'].replace('_', ' ')} ({row['unit']})"
            x = row[axis] if len(own) == 1 else ", ".join(str(row[field]) for field in own)
            key = quantity, "\n".join(fixed), *(str(row[other]) for other in others)
            panels.setdefault(key, []).append(row | {axis: x})
        for page, some in enumerate(itertools.batched(panels.items(), MOST_PANELS), 1):
            yield files.safe_name(f"by_{own[0]}" + f"_{page}" * (page > 1)), (axis, some)


def _plot(stem: Path, field: str, panels: Panels) -> None:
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
