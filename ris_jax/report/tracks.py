"""The pictures of a run on moving users: the metric over time, and where the surface pointed."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ris_jax.experiments.comparison import Outcome
from ris_jax.experiments.statistics import interval
from ris_jax.experiments.writing import write_plain_csv
from ris_jax.report.style import COLOURS, figure, method_style
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.downlink.frames import BY_FRAME
from ris_jax.scenarios.positions import lit_places
from ris_jax.scenarios.rician import Rician

PANELS_ACROSS, MOST_FRAMES = 4, 200


def plot_tracks(folder: Path, scenario: Downlink, outcomes: Mapping[str, Outcome]) -> None:
    """The paths need a model that knows its geometry, and a surface without couplings."""
    _over_time(folder / "over_time", scenario, outcomes)
    if isinstance(scenario, Rician) and not scenario.surface.needs_hops:
        _paths(folder / "paths", scenario, outcomes)


def _over_time(stem: Path, scenario: Downlink, outcomes: Mapping[str, Outcome]) -> None:
    metric, rows = scenario.metrics[0], []
    frame_s = scenario.frame_s if isinstance(scenario, Rician) else None
    times = np.arange(scenario.frames or 1) * (frame_s or 1)
    with figure(stem, (6.4, 3.4)) as drawing:
        axes = drawing.subplots()
        for name, outcome in outcomes.items():
            each = np.moveaxis(outcome.scores[BY_FRAME], -1, 0)
            mean, low, high = np.array([interval(values) for values in each]).T
            style = method_style(name)
            axes.fill_between(times, low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(times, mean, label=name, markevery=0.12, **style)
            rows += [
                {"method": name, "frame": n, "mean": mean[n], "low": low[n], "high": high[n]}
                for n in range(len(times))
            ]
        label = f"{metric.name.replace('_', ' ')} ({metric.unit})"
        axes.set(xlabel="time (s)" if frame_s else "frame", ylabel=label)
        drawing.legend(loc="outside right upper")
    write_plain_csv(stem, rows)


def _paths(stem: Path, scenario: Rician, outcomes: Mapping[str, Outcome]) -> None:
    """Of the first test episode, from above."""
    across = min(len(outcomes), PANELS_ACROSS)
    down, rows = -(-len(outcomes) // across), list[dict[str, object]]()
    with figure(stem, (max(1.75 * across, 3.5), 2.7 * down + 0.4)) as drawing:
        panels = drawing.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, (name, outcome) in zip(panels, outcomes.items(), strict=False):
            paths = outcome.solutions.positions[0, :MOST_FRAMES].swapaxes(0, 1)
            lit = np.asarray(lit_places(scenario, outcome.solutions.reflection[0, :MOST_FRAMES]))
            for path in paths:
                axes.plot(*path[:, :2].T, color="0.35", linewidth=1, marker="o", markevery=[0])
            dots = axes.plot(*lit[:, :2].T, ".", color=COLOURS[1], alpha=0.7)
            surfaces = axes.plot(*np.array(scenario.surface_positions)[:, :2].T, "ks")
            axes.set(title=name, aspect="equal")
            places = {f"user {number}": path for number, path in enumerate(paths)}
            rows += [
                {"what": what, "frame": frame, "x_m": x, "y_m": y}
                for what, path in ({name: lit} | ({} if rows else places)).items()
                for frame, (x, y, _) in enumerate(path)
            ]
        for unused in panels[len(outcomes) :]:
            unused.set_axis_off()
        drawing.supxlabel("x (m)", size="medium")
        drawing.supylabel("y (m)", size="medium")
        shown = [axes.lines[0], *dots, *surfaces]
        names = ["user, from its start", "lit place", "surface"]
        drawing.legend(shown, names, loc="outside upper center", ncols=3, columnspacing=0.8)
    write_plain_csv(stem, rows)
