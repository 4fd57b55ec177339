"""A page of a sweep as a plot, with its numbers beside it."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ris_jax.experiments.writing import write_csv
from ris_jax.report.style import (
    COLUMN_INCHES,
    MARKERS,
    PAGE_INCHES,
    figure,
    line_style,
    method_style,
)
from ris_jax.report.sweep_pages import Page, Panel

PANEL_COLUMNS = 3
DODGE = 0.08


def plot_page(stem: Path, page: Page) -> None:
    """Write ``stem.png``, ``.pdf`` and ``.csv``."""
    columns = min(len(page.panels), PANEL_COLUMNS)
    lines, numbers = -(-len(page.panels) // columns), []
    width = COLUMN_INCHES if columns == 1 else PAGE_INCHES
    labels = {curve.label for panel in page.panels for curve in panel.curves}
    across = int(np.clip(17 * width // (max(map(len, labels)) + 6), 1, 4))
    size = width, 2.4 * lines + 0.2 + 0.17 * -(-len(labels) // across)
    with figure(stem, size, {"font.size": 8}) as drawing:
        legend: dict[str, Any] = {}
        for number, panel in enumerate(page.panels, 1):
            axes = drawing.add_subplot(lines, columns, number)
            if number + columns > len(page.panels):
                axes.set_xlabel(page.axis)
            if (number - 1) % columns == 0 or panel.quantity != page.panels[number - 2].quantity:
                axes.set_ylabel(panel.quantity)
            axes.set_title(panel.title, fontsize="medium")
            handles, points = _draw(axes, panel)
            numbers += [{"panel": number} | point for point in points]
            legend |= handles
        drawing.legend(legend.values(), legend, loc="outside upper center", ncols=across)
    names = dict.fromkeys(name for point in numbers for name in point)
    rows = [{name: point.get(name, np.nan) for name in names} for point in numbers]
    write_csv(stem.with_name(f"{stem.name}.csv"), rows)


def _draw(axes: Axes, panel: Panel) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Each curve's handle by its label, and the numbers drawn at each x."""
    values, handles = list(panel.ticks), dict[str, Any]()
    numeric = all(type(value) in (int, float) for value in values)
    points = {value: {"x": value if numeric else place} for place, value in enumerate(values)}
    methods = [curve.method for curve in panel.curves if curve.method]
    by_method = len(set(methods)) == len(methods)
    for place, (method, name, label, limits) in enumerate(panel.curves):
        shown = [value for value in values if value in limits]
        mean, low, high = np.array([limits[value] for value in shown]).T
        x = np.array([points[value]["x"] for value in shown], float)
        style = line_style(place) | {"marker": MARKERS[place % len(MARKERS)]}
        style = method_style(method) if by_method and method else style
        if method is None:
            style |= {"linestyle": "", "color": "black", "fillstyle": "none", "markersize": 5}
            (handles[label],) = axes.plot(x, mean, **style)
        # Bands, or bars side by side, so that no interval hides another.
        elif numeric and len(shown) > 1:
            (handles[label],) = axes.plot(x, mean, **style)
            axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
        else:
            x += (not numeric) * DODGE * (place - (len(panel.curves) - 1) / 2)
            style["linestyle"] = ""
            handles[label] = axes.errorbar(x, mean, (mean - low, high - mean), **style)
        for value in shown:
            points[value] |= zip((name, f"{name}_low", f"{name}_high"), limits[value], strict=True)
    if not numeric:
        texts = list(panel.ticks.values())
        axes.set_xticks(range(len(values)), texts, rotation=20, ha="right", rotation_mode="anchor")
    elif values[0] > 0 and values[-1] >= 15 * values[0] and _geometric(values):
        axes.set_xscale("log")
        # The default labels are mathematical text, which the style turns off.
        axes.xaxis.set_major_formatter("{x:g}")
        if len(values) <= 8:
            axes.set_xticks(values)
            axes.minorticks_off()
    elif len(values) <= 8 and min(np.diff(values), default=1) >= np.ptp(values) / 12:
        axes.set_xticks(values)
    return handles, list(points.values())


def _geometric(values: list[float]) -> bool:
    """Whether they lie more evenly on a logarithmic axis."""
    linear, logarithmic = (np.diff(x).min() / np.ptp(x) for x in (values, np.log(values)))
    return logarithmic > linear
