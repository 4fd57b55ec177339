"""The agents that train in one compiled program: every seed of every point of a grid."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ris_jax.agents.base import Agent
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.sharding import padded_rows
from ris_jax.fields import Config, InputError, checked
from ris_jax.scenarios.base import Scenario

MAX_MEMBERS = 10**5


class Population(NamedTuple):
    """One row for each member, with the seed running fastest, padded to fill the devices."""

    agent: Agent
    scenario: Scenario
    seeds: np.ndarray
    varied: dict[int, np.ndarray]
    """Each member's value of the leaves of ``(agent, scenario)`` that differ between points."""


def population(points: Sequence[Experiment]) -> Population:
    """The members that train these experiments, which differ in pytree leaves alone."""
    first = points[0]
    assert first.agent
    point, seed = np.divmod(padded_rows(member_count(points)), first.settings.seeds)
    columns = zip(*(jax.tree.leaves((one.agent, one.scenario)) for one in points), strict=True)
    varied = {
        index: np.stack(values)[point]
        for index, values in enumerate(columns)
        if not all(value is values[0] or np.array_equal(value, values[0]) for value in values)
    }
    return Population(first.agent, first.scenario, first.seed_numbers[seed], varied)


def member_count(points: Sequence[Experiment]) -> int:
    """Members before padding."""
    return len(points) * points[0].settings.seeds


def grid_points(base: Experiment, grid: Mapping[str, Any]) -> dict[str, Experiment]:
    """`base` at every combination of the values, under names such as ``agent.decay=0.1``."""
    axes = {name: checked(f"grid[{name!r}]", grid[name], tuple[float, ...]) for name in grid}
    count = np.prod([len(values) for values in axes.values()], dtype=float) * base.settings.seeds
    if not axes or not 0 < count <= MAX_MEMBERS:
        raise InputError(f"grid must name a field, and make from 1 to {MAX_MEMBERS:,} agents")
    points = {}
    for values in itertools.product(*axes.values()):
        point, chosen = base, list(zip(axes, values, strict=True))
        for name, value in chosen:
            point = _with_number(point, name, value)
        points[",".join(f"{name}={value}" for name, value in chosen)] = point
    return points


def _with_number(experiment: Experiment, name: str, value: float) -> Experiment:
    part, _, field = name.partition(".")
    parts = {"agent": experiment.agent, "scenario": experiment.scenario}
    old = (experiment.scenario.fields() | parts).get(part)
    if not isinstance(old, Config):
        raise InputError(
            f"grid: {name!r} must be of the form agent.FIELD or scenario.FIELD, or on a downlink "
            "surface.FIELD or objective.FIELD"
        )
    new = old.replace(**{field: value})
    if field not in old.leaf_fields():
        raise InputError(
            f"grid: {name} decides shapes or code, so its values cannot share one program; "
            "sweep it with ris-jax train -m, or call train for each value"
        )
    if part not in parts:
        part, new = "scenario", experiment.scenario.replace(**{part: new})
    return experiment._replace(**{part: new})  # pyrefly: ignore[bad-argument-type]
