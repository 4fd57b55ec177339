"""The pictures of a training run: its learning curve, and what the agent noted."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from ris_jax.experiments.writing import write_csv
from ris_jax.report.style import COLOURS, PAGE_INCHES, figure

PANELS_ACROSS = 3


def plot_learning_curve(
    stem: Path, curve: Sequence[Mapping[str, float]], result: Mapping[str, Any]
) -> None:
    """The curve with its 95% band, and every method's mean on the test draws."""
    steps, mean, low, high = ([row[k] for row in curve] for k in ("step", "mean", "low", "high"))
    agent = result["config"]["agent"]["name"]
    tested = [
        {
            "x": place,
            "method": name,
            "mean": entry["mean"],
            "low": entry["ci95"][0],
            "high": entry["ci95"][1],
        }
        for place, (name, entry) in enumerate(result["methods"].items())
    ]
    tested = [{k: math.nan if v is None else v for k, v in row.items()} for row in tested]
    write_csv(stem.with_name(f"{stem.name}_test.csv"), tested)
    with figure(stem, (PAGE_INCHES, 3.4)) as drawing:
        # Two panels, because validation and test draws differ by more than most methods do.
        learning, test = drawing.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        learning.fill_between(steps, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
        learning.plot(steps, mean, color=COLOURS[0], marker="o")
        learning.xaxis.set_major_formatter(EngFormatter(sep=""))
        learning.set(
            title=f"{agent}, greedy, on validation draws",
            xlabel="environment steps",
            ylabel=f"{result['metric'].replace('_', ' ')} ({result['unit']})",
        )
        for position, entry in enumerate(result["methods"].values()):
            if entry["mean"] is not None:
                colour = COLOURS[0] if entry["kind"] == "agent" else "0.25"
                test.plot([position] * 2, entry["ci95"], color=colour)
                test.plot(position, entry["mean"], "o", color=colour)
        names = list(result["methods"])
        test.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
        test.set(title=f"on {result['samples']} test draw(s)", xlim=(-0.5, len(names) - 0.5))


def plot_training(stem: Path, log: Sequence[Mapping[str, float]]) -> None:
    """A panel for each thing that the agent noted, with a line for each seed."""
    columns = {name: np.array([row[name] for row in log]) for name in (log[0] if log else ())}
    names = [name for name, values in list(columns.items())[2:] if np.isfinite(values).any()]
    if not names:
        return
    down = -(-len(names) // PANELS_ACROSS)
    with figure(stem, (PAGE_INCHES, 1.7 * down + 0.3)) as drawing:
        for number, name in enumerate(names, 1):
            axes, values = drawing.add_subplot(down, PANELS_ACROSS, number), columns[name]
            for seed in np.unique(columns["seed"]):
                own = (columns["seed"] == seed) & np.isfinite(values)
                axes.plot(columns["step"][own], values[own], linewidth=1, color=COLOURS[0])
            axes.locator_params(nbins=3)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.set_title(name.replace("_", " "), size="medium")
            if 0 < 100 * np.nanmin(values) < np.nanmax(values):
                axes.set_yscale("log")
                # The default labels are mathematical text, which the style turns off.
                axes.yaxis.set_major_formatter("{x:g}")
                axes.minorticks_off()
        drawing.supxlabel("environment steps", size="medium")
