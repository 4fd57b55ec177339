"""What a cell's finished runs measured, as arrays ``[seeds, draws]`` that pair between cells."""

import csv
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ris_jax.experiments.folder import CURVE
from ris_jax.experiments.statistics import interval, paired_ratio
from ris_jax.figures.plan import Cell, Run
from ris_jax.report.result import load_result
from ris_jax.scenarios.uav.site import Site

CONVERGED_SHARE = 0.9


class Point(NamedTuple):
    """A mean with its 95% interval."""

    x: float | str
    mean: float
    low: float
    high: float


def scores(cell: Cell) -> np.ndarray:
    """The scenario's metric on the test draws."""
    name = f"{cell.method}_{cell.runs[0].experiment.scenario.metrics[0].name}"
    return _joined(cell, lambda run: load_result(run.folder).scores()[name])


def point(cell: Cell) -> Point:
    """The cell's result, at its place on the x axis."""
    return Point(cell.at["x"], *_band(cell, scores(cell)))


def curve(cell: Cell) -> list[Point]:
    """The greedy policy on validation draws, against environment steps."""
    steps = _curve(cell.runs[0])[0].tolist()
    by_seed = np.concatenate([_curve(run)[1] for run in cell.runs])
    # As in `_joined`, a seed with a draw of its own counts as a draw.
    columns = (column[None] if cell.draw_each else column[:, None] for column in by_seed.T)
    return [Point(step, *_band(cell, column)) for step, column in zip(steps, columns, strict=True)]


def flight(cell: Cell, run: Run) -> dict[str, np.ndarray]:
    """The arrays of the run's first flight."""
    arrays = load_result(run.folder).solution()
    return {part: arrays[f"{cell.method}_{part}"] for part in ("position", "user", "duration")}


def steps_to_converge(cell: Cell) -> np.ndarray:
    """The first validation at which each seed has 90% of its own best."""

    def one(run: Run) -> np.ndarray:
        steps, values = _curve(run)
        return steps[np.argmax(values >= CONVERGED_SHARE * values.max(1)[:, None], 1)][:, None]

    return _joined(cell, one)


def share_learned(cell: Cell) -> np.ndarray:
    """How far the later half of each seed's validations lies from its first to the best solver."""
    assert cell.yardstick
    curves = {run.folder: _curve(run)[1] for run in cell.runs}
    first = _joined(cell, lambda run: curves[run.folder][:, :1])
    later = _joined(cell, lambda run: np.array_split(curves[run.folder], 2, 1)[1].mean(1)[:, None])
    best = scores(cell.yardstick)
    room = best - first if cell.draw_each else best.mean() - first.mean()
    # With no room there is nothing left to learn.
    return np.divide(later - first, room, out=np.ones_like(first), where=room > 0)


def seconds(cell: Cell) -> np.ndarray:
    """The time from a problem to its design or flight."""
    return _joined(
        cell, lambda run: [[load_result(run.folder).methods[cell.method]["seconds_per_sample"]]]
    )


def _distance_m(places: Callable[[Site], np.ndarray]) -> Callable[[Cell], np.ndarray]:
    """From above, to the nearest of the places, averaged over the time of a flight."""

    def measure(cell: Cell) -> np.ndarray:
        def one(run: Run) -> list[list[float]]:
            site, flown = run.experiment.scenario, flight(cell, run)
            assert isinstance(site, Site)
            offsets = flown["position"][1:, None, :2] - np.atleast_2d(places(site))[:, :2]
            return [[np.average(np.linalg.norm(offsets, axis=-1).min(1), None, flown["duration"])]]

        return _joined(cell, one)

    return measure


MEASURES: dict[str, Callable[[Cell], np.ndarray]] = {
    "rate": scores,
    "steps to converge": steps_to_converge,
    "time": seconds,
    "distance to a user": _distance_m(lambda site: np.asarray(site.user_points)),
    "distance to the eavesdropper": _distance_m(lambda site: np.asarray(site.eavesdropper_point)),
}


def _joined(cell: Cell, read: Callable[[Run], object]) -> np.ndarray:
    parts = [np.asarray(read(run), np.float64) for run in cell.runs]
    if cell.draw_each:
        # Each run is one draw, which other methods share, and its seed is part of that draw's luck.
        return np.array([[part.mean() for part in parts]])
    return np.concatenate(parts)


def _band(cell: Cell, values: np.ndarray) -> tuple[float, float, float]:
    """A few fixed draws differ far more than methods do, so their band is for those draws."""
    if not (cell.draw_each and cell.yardstick):
        return interval(values)
    best = scores(cell.yardstick)
    mean, low, high = np.multiply(paired_ratio(values, best), best.mean()).tolist()
    return mean, low, high


def _curve(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The steps, and each seed's mean at them."""
    with (run.folder / f"{CURVE}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    values = [[row[f"seed_{seed}"] for row in rows] for seed in run.experiment.seed_numbers]
    return np.array([int(row["step"]) for row in rows]), np.array(values, float)
