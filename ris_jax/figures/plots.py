"""Each kind of figure: a function from its cells to ``NAME.png``, ``NAME.pdf`` and ``NAME.csv``."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from ris_jax.experiments.writing import write_plain_csv
from ris_jax.figures import data
from ris_jax.figures.plan import Cell, Figure
from ris_jax.report import flights as flight_plots
from ris_jax.report import style
from ris_jax.report.explain.explanation import subject_of
from ris_jax.report.explain.path_picture import draw_path
from ris_jax.report.explain.tree_pictures import draw_tree
from ris_jax.scenarios.uav.site import Site

COLUMN_INCHES, PANEL_INCHES, LEGEND_ROW_INCHES = 3.5, 1.8, 0.16
SMALL_PRINT: dict[Any, Any] = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 7.5}
SMALL_PRINT |= {"lines.linewidth": 1.1, "lines.markersize": 4.5, "legend.handlelength": 3}
NOT_CONVERGED = "not converged"
MARKERS_ON_A_CURVE = 5


def sweep(stem: Path, figure: Figure) -> None:
    """Test results against the x axis."""

    def draw(axes: Any, cells: Sequence[Cell]) -> list[data.Point]:
        points = [data.point(cell) for cell in cells]
        _line(axes, cells[0], points)
        axes.set_xticks(figure.labels("x"), [f"{x:g}" for x in figure.labels("x")])
        axes.tick_params("x", which="minor", bottom=False)
        return points

    _panels(stem, figure, draw, figure.x_label)


def curves(stem: Path, figure: Figure) -> None:
    """Agents on their validation draws as they learn, and solvers on the test draws."""

    def draw(axes: Any, cells: Sequence[Cell]) -> list[data.Point]:
        first = cells[0]
        points = data.curve(first) if first.learns else [data.point(cell) for cell in cells]
        if points[0].x == "":
            _level(axes, first, points[0])
            return points
        shown = [point for point in points if point.x or not figure.log_x]
        every = max(len(shown) // MARKERS_ON_A_CURVE, 1)
        # Staggered, so that curves which coincide both show.
        _line(axes, first, shown, markevery=(len(axes.lines) % every, every))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        return points

    _panels(stem, figure, draw, "environment steps")


def flights(stem: Path, figure: Figure) -> None:
    """The first seed's flights in space and from above, over the first series' secrecy map."""
    panels, rows = list(itertools.product(*map(figure.labels, ("setting", "form")))), []
    with _drawing(stem, figure, (2 * COLUMN_INCHES, 3.1 * len(panels) + 0.4)) as drawing:
        for part, (setting, form) in zip(
            drawing.subfigures(len(panels), squeeze=False).flat, panels, strict=True
        ):
            cells = figure.where(setting=setting, form=form)
            site = cells[0].runs[0].experiment.scenario
            assert isinstance(site, Site)
            flown = {cell.at["series"]: data.flight(cell, cell.runs[0]) for cell in cells}
            key = flight_plots.draw_both_views(part, site, flown)
            part.suptitle(f"{form}, {setting}", fontsize="medium")
            for name, flight in flown.items():
                labels = {"setting": setting, "form": form, "series": name}
                turns = flight_plots.turning_points(flight)
                rows += [labels | row | {"budget": figure.budget.name} for row in turns]
        drawing.legend(*key, loc="outside lower center", ncols=4)
    write_plain_csv(stem, rows)


def _of_a_tree(draw: Callable[..., None]) -> Callable[[Path, Figure], None]:
    def plot(stem: Path, figure: Figure) -> None:
        """The paper's inputs as NAME, and this project's as NAME_default."""
        note = "" if figure.budget.converges else f" ({NOT_CONVERGED})"
        for suffix, cell in zip(("", "_default"), figure.cells, strict=True):
            draw(stem.with_name(stem.name + suffix), subject_of(cell.runs[0].folder), note=note)

    return plot


PLOTS: dict[str, Callable[[Path, Figure], None]] = {
    "sweep": sweep,
    "curves": curves,
    "flights": flights,
    "tree": _of_a_tree(draw_tree),
    "path": _of_a_tree(draw_path),
}


def _panels(
    stem: Path,
    figure: Figure,
    draw: Callable[[Any, Sequence[Cell]], list[data.Point]],
    x_label: str,
) -> None:
    """A panel for each setting and form, two to a column of a page, with `draw` for each series."""
    settings, forms, series = map(figure.labels, ("setting", "form", "series"))
    columns = len(forms) if len(settings) > 1 else 1
    shape, rows = (len(settings) * len(forms) // columns, columns), []
    height = PANEL_INCHES * shape[0] + LEGEND_ROW_INCHES * (len(series) + 1) // 2 + 0.6
    with _drawing(stem, figure, (COLUMN_INCHES * -(-columns // 2), height)) as drawing:
        grid = drawing.subplots(*shape, squeeze=False, sharey="row", sharex=figure.plot == "sweep")
        for axes, (setting, form) in zip(
            grid.flat, itertools.product(settings, forms), strict=True
        ):
            if not figure.where(setting=setting, form=form):
                axes.set_visible(False)
                continue
            axes.set(xscale="log" if figure.log_x else "linear")
            axes.set_title(", ".join(filter(None, (form, setting))))
            for name in series:
                cells = figure.where(setting=setting, form=form, series=name)
                labels = {"setting": setting, "form": form, "series": name}
                for point in draw(axes, cells):
                    rows.append(labels | point._asdict() | {"budget": figure.budget.name})
        for column in grid.T:
            [axes for axes in column if axes.get_visible()][-1].set_xlabel(x_label)
        drawing.supylabel(figure.label, fontsize="medium")
        key = grid[0, 0].get_legend_handles_labels()
        drawing.legend(*key, loc="outside lower center", ncols=2, columnspacing=1)
    write_plain_csv(stem, rows)


@contextlib.contextmanager
def _drawing(stem: Path, figure: Figure, size_inches: tuple[float, float]) -> Generator[Any]:
    with style.figure(stem, size_inches, SMALL_PRINT) as drawing:
        yield drawing
        if not figure.budget.converges:
            drawing.suptitle(f"budget={figure.budget.name}: {NOT_CONVERGED}", color="#B2182B")


def _line(axes: Any, cell: Cell, points: Sequence[data.Point], **options: Any) -> None:
    x, mean, low, high = map(np.array, zip(*points, strict=True))
    look = style.method_style(cell.method, cell.variant)
    # Where a solver and an agent coincide, the solver's larger marker shows around the agent's.
    options |= {"zorder": 3} if cell.learns else {"markersize": 6}
    axes.plot(x, mean, label=cell.at["series"], **look, **options)
    # No mean here is negative, whatever a few seeds' interval allows.
    axes.fill_between(x, np.maximum(low, 0), high, color=look["color"], alpha=0.15, linewidth=0)


def _level(axes: Any, cell: Cell, point: data.Point) -> None:
    look = style.method_style(cell.method, cell.variant)
    across = {"transform": axes.get_yaxis_transform(), "markevery": [1, 2]}
    axes.plot([0, 0.15, 0.85, 1], [point.mean] * 4, label=cell.at["series"], **look, **across)
    axes.axhspan(point.low, point.high, color=look["color"], alpha=0.1, linewidth=0)
