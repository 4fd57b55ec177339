"""The papers' claims, as listed in ``conf/claims``, measured on the figures' own runs."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ris_jax import physics
from ris_jax.experiments.statistics import interval, paired_difference
from ris_jax.figures import verdicts
from ris_jax.figures.data import MEASURES
from ris_jax.figures.plan import Budget, Cell, Figure
from ris_jax.figures.verdicts import Estimate, Verdict
from ris_jax.presets import read_preset

ROUNDED_DRAWS, ROUNDED_ELEMENTS = 256, 4096
NOT_CONVERGED = "Nothing converges at this budget."
NO_SUCH_POINT = "This budget lacks the point."
TOO_WIDE = "The interval is too wide; it needs more seeds."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Claim:
    """Comparisons between cells that differ `along` one axis, all of which must come out."""

    text: str
    along: str = "series"
    above: Sequence[Any] = ()
    below: Sequence[Any] = ()
    """Each of `above` is compared with each of `below`, which defaults to all other labels. With
    neither, each label is compared with the one before it."""
    where: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    measure: str = "rate"
    lead_over: str | None = None
    """Compare the leads over this series, by their difference."""
    factor: float | None = None
    at_least: float | None = None
    within: float | None = None
    """With none of these three, the claim is only that the ratio is above 1."""
    cause: str | Mapping[str, str] = ""
    """The likely cause if it does not hold, or one for each label of a setting or form."""

    @property
    def stated(self) -> str:
        """The paper's value, in the terms of the measured one."""
        if self.within:
            return f"{1 - self.within:g} to {1 + self.within:g}"
        if self.at_least:
            return f"at least {self.at_least:g}"
        return f"{self.factor:g}" if self.factor else f"above {0 if self.lead_over else 1}"

    def verdict(self, measured: Estimate) -> Verdict:
        """On one comparison."""
        if self.factor:
            return verdicts.of_value(measured, self.factor)
        if self.at_least:
            return verdicts.of_minimum(measured, self.at_least)
        if self.within:
            return verdicts.of_similarity(measured, self.within)
        return verdicts.of_order(measured, 0 if self.lead_over else 1)


class Finding(NamedTuple):
    """One claim under one condition: a row of ``claims.csv``."""

    figure: str
    claim: str
    condition: str
    compared: str
    paper: str
    measured: float
    low: float
    high: float
    verdict: Verdict
    likely_cause: str


def judge_all(figures: Sequence[Figure]) -> list[Finding]:
    """Every claim that rests on these figures' runs, and those that need no run."""
    listed = read_preset("claims", "papers")
    found = [
        finding
        for figure in figures
        for claim in listed["by_figure"].get(figure.name, [])
        for finding in judge(figure, Claim(**claim))
    ]
    return found + [_rounding_loss(**claim) for claim in listed["rounding"]]


def judge(figure: Figure, claim: Claim) -> Iterator[Finding]:
    """The claim in each of the figure's settings and forms, by its weakest comparison."""
    axes = [axis for axis in ("setting", "form") if axis != claim.along]
    for labels in itertools.product(*(claim.where.get(a, figure.labels(a)) for a in axes)):
        cells = figure.where(**dict(zip(axes, labels, strict=True)))
        if not cells:
            continue
        pairs = list(_pairs(claim, cells))
        head = figure.name, claim.text, ", ".join(filter(None, labels))
        if not pairs:
            nothing = Estimate(math.nan, math.nan, math.nan)
            yield Finding(*head, "", claim.stated, *nothing, Verdict.UNDECIDED, NO_SUCH_POINT)
            continue
        measured = [_compare(figure, claim, *pair) for pair in pairs]
        each = list(map(claim.verdict, measured))
        margins = [-abs(one.value - 1) if claim.within else one.value for one in measured]
        part = verdicts.weakest(each, margins)
        cause = claim.cause
        if not isinstance(cause, str):
            cause = " ".join(cause[label] for label in labels if label in cause)
        outcome = _explained(each[part], cause, figure.budget)
        yield Finding(
            *head, _describe(claim, *pairs[part]), claim.stated, *measured[part], *outcome
        )


def _pairs(claim: Claim, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Cell]]:
    kept = [cell for cell in cells if all(cell.at[a] in ok for a, ok in claim.where.items())]
    # A series with an x axis of its own is a learning curve, which counts by its end.
    has_x = all(cell.at["x"] != "" for cell in cells)
    lines: dict[Any, dict[Any, Cell]] = {}
    for cell in kept:
        others = [cell.at[a] for a in cell.at if a != claim.along and (has_x or a != "x")]
        lines.setdefault(tuple(others), {})[cell.at[claim.along]] = cell
    for line in lines.values():
        below = claim.below or [label for label in line if label not in claim.above]
        chosen = itertools.product(below, claim.above) if claim.above else itertools.pairwise(line)
        yield from ((line[high], line[low]) for low, high in chosen if {low, high} <= set(line))


def _compare(figure: Figure, claim: Claim, *pair: Cell) -> Estimate:
    measure = MEASURES[claim.measure]
    if not claim.lead_over:
        return verdicts.ratio(*map(measure, pair))
    rivals = (figure.where(setting=cell.at["setting"], series=claim.lead_over)[-1] for cell in pair)
    leads = (measure(cell) - measure(rival) for cell, rival in zip(pair, rivals, strict=True))
    return Estimate(*paired_difference(*leads))


def _describe(claim: Claim, high: Cell, low: Cell) -> str:
    quantity = f"lead over {claim.lead_over}" if claim.lead_over else claim.measure
    sign = "-" if claim.lead_over else "/"
    place = [high.at[a] for a in ("series", "x") if a != claim.along and high.at[a] == low.at[a]]
    suffix = "".join(f" ({label})" for label in place if label != "")
    return f"{quantity}: {high.at[claim.along]} {sign} {low.at[claim.along]}{suffix}"


def _explained(verdict: Verdict, cause: str, budget: Budget | None = None) -> tuple[Verdict, str]:
    if budget and not budget.converges:
        return Verdict.UNDECIDED, NOT_CONVERGED
    if verdict == Verdict.UNDECIDED:
        return verdict, f"{TOO_WIDE} {cause}".strip()
    return verdict, "" if verdict == Verdict.HOLDS else cause


def _rounding_loss(text: str, bits: int, loss_db: float, cause: str = "") -> Finding:
    """The power that a large surface loses when the phases that align it are rounded."""
    wanted = physics.random_reflection(jax.random.key(0), (ROUNDED_DRAWS, ROUNDED_ELEMENTS))
    kept = physics.abs2((physics.quantize(wanted, bits) * wanted.conj()).mean(1))
    mean, least, most = -10 * np.log10(interval(np.asarray(kept)[None]))
    measured = Estimate(float(mean), float(most), float(least))
    outcome = _explained(verdicts.of_value(measured, loss_db, no_effect=0), cause)
    condition = f"{ROUNDED_ELEMENTS} elements"
    return Finding("", text, condition, "loss in dB", f"{loss_db:g}", *measured, *outcome)
