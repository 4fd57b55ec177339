"""A sweep's rows as curves over one swept field, ready for a plot or a table."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ris_jax.experiments.writing import safe_name
from ris_jax.fields import InputError, require_known
from ris_jax.report.cited import Cited
from ris_jax.report.labels import Labels
from ris_jax.report.sweep_points import value_order

MOST_PANELS, MOST_CURVES = 12, 8

type Rows = Sequence[Mapping[str, Any]]


class Curve(NamedTuple):
    """One method at one setting of the other fields."""

    method: str | None
    """None for published values."""
    name: str
    """Of its columns in a CSV file."""
    label: str
    limits: dict[Any, tuple[float, float, float]]
    """The mean and its interval at each x."""


class Panel(NamedTuple):
    """Curves of one quantity."""

    quantity: str
    title: str
    ticks: dict[Any, str]
    """Each x in order, with its text."""
    curves: list[Curve]


class Page(NamedTuple):
    """Panels over one axis."""

    axis: str
    panels: Sequence[Panel]


def pages(
    swept: Sequence[str], rows: Rows, x: str | None, labels: Labels, cited: Cited | None = None
) -> Iterator[tuple[str, Page]]:
    """Each page under its file name.

    Each setting of the other fields has a panel. With `x` they share one, if the curves are few.
    """
    x = cited.x if cited else x
    if cited and cited.metric not in {row["metric"] for row in rows}:
        raise InputError(f"cited: its values are of {cited.metric}, which this report is not")
    # Agents are told apart as methods, so they are an axis only where nothing else is.
    fields = [field for field in swept if field != "agent.name" or field == x] or swept
    if x is not None:
        require_known(x, fields, "swept field")
    # Fields that change together are one axis, or the change would seem due to one of them.
    together: dict[tuple[int, ...], list[str]] = {}
    for field in fields:
        first: dict[object, int] = {}
        pattern = tuple(first.setdefault(row[field], len(first)) for row in rows)
        together.setdefault(pattern, []).append(field)
    for own in (own for own in together.values() if x is None or x in own):
        others = [field for field in fields if field not in own]
        merged = x is not None and len(_grouped(rows, ["method", *others])) <= MOST_CURVES
        apart, within = ([], others) if merged else (others, [])
        groups = _grouped(rows, ["metric", *apart])
        panels = [_panel(group, own, apart, within, labels, cited) for group in groups]
        axis = ", ".join(map(labels.name, own))
        for number, some in enumerate(itertools.batched(panels, MOST_PANELS), 1):
            yield safe_name(f"by_{x or own[0]}" + f"_{number}" * (number > 1)), Page(axis, some)


def _panel(
    rows: Rows,
    axis: list[str],
    apart: list[str],
    within: list[str],
    labels: Labels,
    cited: Cited | None,
) -> Panel:
    def x(row: Mapping[str, Any]) -> Any:
        return row[axis[0]] if len(axis) == 1 else ", ".join(str(row[field]) for field in axis)

    def settings(row: Mapping[str, Any], fields: list[str]) -> list[str]:
        return [labels.setting(field, row[field]) for field in fields if row[field] is not None]

    curves, one_method = [], len(_grouped(rows, ["method"])) == 1
    for group in _grouped(rows, ["method", *within]):
        method, own = group[0]["method"], settings(group[0], within)
        name = "_".join([method, *(str(group[0][field]) for field in within)])
        label = ", ".join(own if one_method and own else [labels.name(method), *own])
        limits = {x(row): (row["mean"], row["low"], row["high"]) for row in group}
        curves.append(Curve(method, name, label, limits))
    ticks = {x(row): ", ".join(labels.value(field, row[field]) for field in axis) for row in rows}
    if cited and cited.metric == rows[0]["metric"] and len(axis) == 1:
        for label, limits in cited.limits().items():
            curves.append(Curve(None, safe_name(label), labels.own.get(label, label), limits))
            ticks = {value: labels.value(cited.x, value) for value in limits} | ticks
    return Panel(
        labels.name(rows[0]["metric"], rows[0]["unit"]),
        "\n".join(settings(rows[0], apart)),
        {value: ticks[value] for value in sorted(ticks, key=value_order)},
        curves,
    )


def _grouped(rows: Rows, columns: Sequence[str]) -> list[Rows]:
    groups: dict[tuple[Any, ...], list[Mapping[str, Any]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return list(groups.values())
