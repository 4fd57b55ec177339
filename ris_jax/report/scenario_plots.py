"""Plots that only one kind of scenario has."""

import functools
from collections.abc import Mapping
from pathlib import Path

from ris_jax.experiments.evaluation import Outcome
from ris_jax.scenarios.base import Scenario


@functools.singledispatch
def plot_solutions(scenario: Scenario, outcomes: Mapping[str, Outcome], folder: Path) -> None:
    """Draw the methods' solutions into `folder`. A scenario class registers its own."""
