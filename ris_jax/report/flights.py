"""Flights in 3-D and from above, over the secrecy map, with the numbers behind them."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ris_jax.experiments.writing import safe_name, write_csv
from ris_jax.report.style import COLOURS, MARKERS, PAGE_INCHES, figure, line_style
from ris_jax.scenarios.uav.maps import secrecy_map
from ris_jax.scenarios.uav.site import Site

type Flights = Mapping[str, Mapping[str, np.ndarray]]
"""By name, the ``position``, ``user`` and ``duration`` that ``solution.npz`` holds."""

PLACES: dict[str, dict[str, Any]] = {
    "user": {"marker": "o", "markerfacecolor": "white"},
    "surface": {"marker": "s", "markerfacecolor": "#F0E442"},
    "eavesdropper": {"marker": "X", "markerfacecolor": "#B2182B"},
    "start": {"marker": ">", "markerfacecolor": "black"},
}
SHADES = 14
HOVERING = 0.005
"""The least share of a flight's time that gets a ring."""
RING: dict[str, Any] = {"marker": "o", "linestyle": "none", "fillstyle": "none", "zorder": 5}
SERVED = "A path has the colour of the user whom it serves"
KEY: dict[str, Any] = {"loc": "outside upper center", "ncols": 4}
# Drawn in the order given: sorting by depth would put the map over the flights.
SPACE: dict[str, Any] = {"projection": "3d", "computed_zorder": False}
type Key = tuple[list[Any], list[str]]
"""The lines of a legend, and their names."""


class Scene(NamedTuple):
    """What lies behind the flights."""

    places: dict[str, np.ndarray]
    """The points ``[count, 3]`` of each kind in `PLACES`."""
    x: np.ndarray
    y: np.ndarray
    """The centres of the columns and of the rows."""
    secrecy: np.ndarray
    """``[columns, rows]``: the rate of the best user at the best height."""


def plot_flights(stem: Path, site: Site, flights: Flights) -> None:
    """Write ``stem_3d``, ``stem_above`` and ``stem_height``, and their numbers as CSV."""
    scene = _scene(site)

    def beside(suffix: str) -> Path:
        return stem.with_name(f"{stem.name}_{suffix}")

    across = min(len(flights), 2)
    down, width = -(-len(flights) // across), PAGE_INCHES * (0.6 if across == 1 else 1)
    with figure(beside("above"), (width, 3.1 * down + 0.5)) as drawing:
        panels = [drawing.add_subplot(down, across, 1 + n) for n in range(len(flights))]
        for axes, (name, flight) in zip(panels, flights.items(), strict=True):
            bands = _draw_map(axes, scene)
            axes.set(aspect="equal", title=name)
            axes.grid(False)
            key = _draw_served(axes, scene, flight, dimensions=2)
        _colour_bar(drawing, panels, bands, gap=0.03)
        drawing.legend(*key, title=SERVED, loc=KEY["loc"], ncols=5 if across > 1 else 3)
    with figure(beside("3d"), (width, 2.7 * down + 0.5), {"font.size": 7}) as drawing:
        # The automatic layout cannot measure axes in space.
        drawing.set_layout_engine(None)
        drawing.subplots_adjust(0, 0.2 / down / 2.7, 0.95, 1 - 0.6 / down / 2.7, 0, 0.15)
        for number, (name, flight) in enumerate(flights.items(), 1):
            axes = drawing.add_subplot(down, across, number, **SPACE)
            key = _draw_served(axes, scene, flight, dimensions=3)
            axes.plot(*flight["position"].T[:2], color="0.6", linewidth=0.8)
            _stand_up(axes, scene, {name: flight})
            axes.set(title=name, xlabel="x (m)", ylabel="y (m)", zlim=(0, site.height_range[1]))
            axes.set(xlim=(0, site.grid.area_m[0]), ylim=(0, site.grid.area_m[1]))
        drawing.legend(*key, title=SERVED, loc="upper center", ncols=5)
    with figure(beside("height"), (5.5, 2.6)) as drawing:
        axes = drawing.subplots()
        for place, flight in enumerate(flights.values()):
            seconds = np.cumsum([0, *flight["duration"]])
            axes.plot(seconds, flight["position"][:, 2], **line_style(place))
        # Most of a long flight hovers, and its climbs come at the start.
        axes.set_xscale("symlog" if axes.dataLim.x1 > 1000 else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="time (s)", ylabel="height (m)", xlim=0, ylim=0)
        drawing.legend(axes.lines, list(flights), **KEY)
    write_csv(beside("map.csv"), _map_rows(scene))
    write_csv(beside("places.csv"), _place_rows(scene))
    for name, flight in flights.items():
        write_csv(beside(f"path_{safe_name(name)}.csv"), _flight_rows(flight))


def draw_both_views(drawing: Any, site: Site, flights: Flights) -> Key:
    """The flights in space and from above, side by side in a figure or subfigure."""
    scene = _scene(site)
    space, above = drawing.add_subplot(1, 2, 1, **SPACE), drawing.add_subplot(1, 2, 2)
    _draw_map(space, scene, offset=0)
    _in_space(space, scene, flights)
    _colour_bar(drawing, above, _draw_map(above, scene), gap=0.03)
    return _from_above(above, scene, flights)


def turning_points(flight: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """The rows of a flight, without those that only continue a straight line or a hover."""
    moves = np.diff(flight["position"], axis=0)
    turns = np.r_[True, (moves[1:] != moves[:-1]).any(1), True]
    return list(itertools.compress(_flight_rows(flight), turns))


def _scene(site: Site) -> Scene:
    grid = site.grid
    points = site.user_points, site.surface_point, site.eavesdropper_point
    places = [np.atleast_2d(point) for point in (*points, grid.position(grid.start))]
    x, y = (grid.cell_m * (np.arange(count) + 0.5) for count in grid.cells)
    secrecy = np.asarray(jax.jit(secrecy_map)(site)).max((0, 1))
    return Scene(dict(zip(PLACES, places, strict=True)), x, y, secrecy)


def _from_above(axes: Any, scene: Scene, flights: Flights) -> Key:
    axes.set_aspect("equal")
    axes.grid(False)
    return _draw_flights(axes, scene, flights, dimensions=2)


def _in_space(axes: Any, scene: Scene, flights: Flights) -> Key:
    key = _draw_flights(axes, scene, flights, dimensions=3)
    _stand_up(axes, scene, flights)
    return key


def _stand_up(axes: Any, scene: Scene, flights: Flights) -> None:
    hanging = [flight["position"][-1] for flight in flights.values()] + [*scene.places["surface"]]
    for x, y, height in hanging:
        # A plumb line shows what a point is above.
        axes.plot([x, x], [y, y], [0, height], color="0.3", linewidth=0.5)
    top = max(points[:, 2].max() for points in scene.places.values())
    axes.set(zlabel="height (m)", zlim=(0, top))
    axes.view_init(elev=28, azim=-70)
    axes.set_box_aspect((4, 4, 2))


def _draw_served(axes: Any, scene: Scene, flight: Mapping[str, np.ndarray], dimensions: int) -> Key:
    """One flight in the colours of the users whom it serves, with a ring where it hovers."""
    position, users = flight["position"], np.asarray(flight["user"])
    for user in np.unique(users):
        own = np.r_[users == user, False] | np.r_[False, users == user]
        points = np.where(own[:, None], position, np.nan).T[:dimensions]
        axes.plot(*points, color=COLOURS[user % len(COLOURS)], linewidth=1.5, zorder=4)
    still = ~np.diff(position, axis=0).any(1)
    hovers = np.column_stack([position[1:], users])[still]
    spots, which = np.unique(hovers, axis=0, return_inverse=True)
    shares = np.bincount(which, np.asarray(flight["duration"])[still]) / sum(flight["duration"])
    for spot, share in zip(spots[shares > HOVERING], shares[shares > HOVERING], strict=True):
        colour = COLOURS[int(spot[3]) % len(COLOURS)]
        axes.plot(*spot[:dimensions, None], color=colour, markersize=10 + 12 * share**0.5, **RING)
    lines, names = _draw_flights(axes, scene, {}, dimensions)
    for user, point in enumerate(scene.places["user"]):
        axes.plot(*point[:dimensions, None], "o", color=COLOURS[user % len(COLOURS)], markersize=6)
        axes.lines[-1].set_zorder(3)
    return [*lines, Line2D([], [], color="0.3", markersize=10, **RING)], [*names, "hovering"]


def _draw_map(axes: Any, scene: Scene, **options: Any) -> Any:
    # The outer cells keep their rates up to the edge of the area.
    x, y = (np.r_[0, centres, centres[0] + centres[-1]] for centres in (scene.x, scene.y))
    levels = MaxNLocator(SHADES).tick_values(0, scene.secrecy.max() or 1)
    # Only the lighter greys, so that the flights stay visible.
    shading = {"cmap": "Greys", "vmin": 0, "vmax": 1.5 * levels[-1], "levels": levels}
    bands = axes.contourf(x, y, np.pad(scene.secrecy.T, 1, "edge"), **shading, **options)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    return bands


def _colour_bar(drawing: Any, axes: Any, bands: Any, gap: float) -> None:
    label = "secrecy rate, best user and height (bit/s/Hz)"
    drawing.colorbar(bands, ax=axes, shrink=0.75, pad=gap, label=label)


def _draw_flights(axes: Any, scene: Scene, flights: Flights, dimensions: int) -> Key:
    """The flights with a mark at their ends, the places, and the key to both."""
    lines = []
    for position, flight in enumerate(flights.values()):
        style = line_style(position) | ({} if position else {"linestyle": "-"})
        end = {"marker": MARKERS[position % len(MARKERS)], "markevery": [-1], "markersize": 4}
        lines += axes.plot(*flight["position"].T[:dimensions], zorder=4, **style, **end)
    outline = {"linestyle": "none", "markeredgecolor": "black", "markersize": 8}
    on_top = {"zorder": 3, "clip_on": False, "in_layout": False}
    for kind, points in scene.places.items():
        lines += axes.plot(*points.T[:dimensions], **outline, **on_top, **PLACES[kind])
    for user, point in enumerate(scene.places["user"]):
        axes.text(*point[:dimensions], f"   {user}", verticalalignment="top", **on_top)
    return lines, [*flights, *PLACES]


def _map_rows(scene: Scene) -> list[dict[str, Any]]:
    return [
        {"x": scene.x[column], "y": scene.y[row], "secrecy": rate}
        for (row, column), rate in np.ndenumerate(scene.secrecy.T)
    ]


def _place_rows(scene: Scene) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "number": number, "x": x, "y": y, "height": height}
        for kind, points in scene.places.items()
        for number, (x, y, height) in enumerate(points)
    ]


def _flight_rows(flight: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """A row for the start, where no one is served, and one for the end of each slot."""
    seconds = np.cumsum([0, *flight["duration"]], dtype=float).round(3)
    return [
        {"seconds": time, "x": x, "y": y, "height": height, "user": user}
        for time, (x, y, height), user in zip(
            seconds, flight["position"], [-1, *flight["user"]], strict=True
        )
    ]
