"""Plots that only one kind of scenario has."""

import functools
from collections.abc import Mapping
from pathlib import Path

from ris_jax.experiments.evaluation import Outcome
from ris_jax.report.flights import plot_flights
from ris_jax.scenarios.base import Scenario
from ris_jax.scenarios.uav import Uav


@functools.singledispatch
def plot_solutions(scenario: Scenario, outcomes: Mapping[str, Outcome], folder: Path) -> None:
    """Draw the methods' solutions into `folder`. A scenario class registers its own."""


@plot_solutions.register
def _(scenario: Uav, outcomes: Mapping[str, Outcome], folder: Path) -> None:
    flights = {name: scenario.export(outcome.solutions) for name, outcome in outcomes.items()}
    plot_flights(folder / "flight", scenario, flights)
