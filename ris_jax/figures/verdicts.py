"""The rules that turn 95% intervals into verdicts."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ris_jax.experiments.statistics import interval, paired_ratio

ROUNDING = 0.1
"""A stated effect is matched to within this share of itself."""
TIE = 0.01
"""Rates that are known to be this close are equal."""
WIDEST = 2.0
"""An interval whose ends are further apart than this factor confirms no stated value."""


class Verdict(enum.StrEnum):
    """From worst to best for the claim. One of several parts takes the worst of theirs."""

    FAILS = "does not hold"
    UNDECIDED = "budget too small to tell"
    UNLEARNED = "agents learn nothing"
    DIRECTION = "holds in direction only"
    HOLDS = "holds"


class Estimate(NamedTuple):
    """A measured value and its 95% interval."""

    value: float
    low: float
    high: float


def ratio(values: np.ndarray, reference: np.ndarray, error: float = 0.05) -> Estimate:
    """Of the means of two positive quantities. The interval is symmetric in the logarithm."""
    if not (values.mean() > 0 and reference.mean() > 0):
        exact = 1.0 if values.mean() == reference.mean() else math.inf if values.mean() > 0 else 0.0
        return Estimate(exact, exact, exact)
    value, _, high = paired_ratio(values, reference, error)
    spread = math.exp(high / value - 1)
    return Estimate(value, value / spread, value * spread)


def ratio_by_draw(values: np.ndarray, reference: np.ndarray, error: float = 0.05) -> Estimate:
    """The geometric mean of each draw's own ratio, in which the draw's strength cancels."""
    if min(values.min(), reference.min()) <= 0:
        return ratio(values, reference, error)
    return Estimate(*map(math.exp, interval(np.log(values / reference), error)))


def of_order(measured: Estimate, no_effect: float = 1.0) -> Verdict:
    """Of the claim that a ratio is above 1, or a difference above 0.

    >>> of_order(Estimate(1.2, 0.9, 1.6)).value
    'budget too small to tell'
    """
    if measured.low > no_effect * (1 + 1e-4):
        return Verdict.HOLDS
    return Verdict.FAILS if measured.high <= no_effect * (1 + TIE) else Verdict.UNDECIDED


def of_value(measured: Estimate, stated: float, no_effect: float = 1.0) -> Verdict:
    """Of a stated factor or amount, by which of it and `no_effect` the interval rules out.

    >>> of_value(Estimate(1.1, 1.05, 1.15), 1.58).value
    'holds in direction only'
    """
    slack, is_an_effect = ROUNDING * (stated - no_effect), of_order(measured, no_effect)
    if measured.low > stated + slack or measured.high < stated - slack:
        return Verdict.DIRECTION if is_an_effect == Verdict.HOLDS else Verdict.FAILS
    sharp = is_an_effect == Verdict.HOLDS and measured.high <= WIDEST * measured.low
    return Verdict.HOLDS if sharp else Verdict.UNDECIDED


def of_minimum(measured: Estimate, least: float) -> Verdict:
    """Of the claim that a ratio is at least `least`."""
    if measured.low >= least:
        return Verdict.HOLDS
    if measured.high >= least:
        return Verdict.UNDECIDED
    return Verdict.DIRECTION if of_order(measured) == Verdict.HOLDS else Verdict.FAILS


def of_similarity(measured: Estimate, within: float) -> Verdict:
    """Of the claim that a ratio is within this share of 1."""
    if measured.low >= 1 - within and measured.high <= 1 + within:
        return Verdict.HOLDS
    outside = measured.high < 1 - within or measured.low > 1 + within
    return Verdict.FAILS if outside else Verdict.UNDECIDED


def weakest(verdicts: Sequence[Verdict], margins: Sequence[float]) -> int:
    """The part that decides a claim: the worst verdict, and among those the least margin."""
    ranks = [list(Verdict).index(verdict) for verdict in verdicts]
    return min(range(len(ranks)), key=lambda part: (ranks[part], margins[part]))
