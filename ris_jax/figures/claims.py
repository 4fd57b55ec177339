"""The papers' claims, as listed in ``conf/claims``, measured on the figures' own runs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ris_jax import physics
from ris_jax.experiments.statistics import interval
from ris_jax.figures import verdicts
from ris_jax.figures.evidence import Claim, Comparison, weigh
from ris_jax.figures.plan import Cell, Figure, Run
from ris_jax.figures.verdicts import Estimate, Verdict
from ris_jax.presets import read_preset

ROUNDED_DRAWS, ROUNDED_ELEMENTS = 256, 4096
NOT_CONVERGED = "Nothing converges at this budget."
NO_SUCH_POINT = "This budget lacks the point, or it needs the extra convex."
UNFINISHED = "Some of its runs are unfinished."
TOO_WIDE = "The interval is too wide; it needs more seeds or draws."
UNLEARNED = "Training gains next to nothing here."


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
    seeds: int = 0


def judge_all(figures: Sequence[Figure]) -> list[Finding]:
    """Every claim that rests on these figures' runs, and those that need no run."""
    found = [finding for figure, claim in _listed(figures) for finding in judge(figure, claim)]
    return found + [_rounding_loss(**one) for one in read_preset("claims", "papers")["rounding"]]


def wanted_runs(figures: Sequence[Figure]) -> list[Run]:
    """Those that the claims need next, given the runs that are finished."""
    return [
        run
        for figure, claim in _listed(figures)
        for _, cells in _conditions(figure, claim)
        for run in weigh(figure, claim, cells)[1]
    ]


def judge(figure: Figure, claim: Claim) -> Iterator[Finding]:
    """The claim in each of the figure's settings and forms, by its weakest comparison."""
    for labels, cells in _conditions(figure, claim):
        head = figure.name, claim.text, ", ".join(filter(None, labels))
        each, missing = weigh(figure, claim, cells)
        if not each:
            nothing = Estimate(math.nan, math.nan, math.nan)
            why = UNFINISHED if missing else NO_SUCH_POINT
            yield Finding(*head, "", claim.stated, *nothing, Verdict.UNDECIDED, why)
            continue
        margins = [-abs(x.measured[0] - 1) if claim.within else x.measured[0] for x in each]
        part = each[verdicts.weakest([one.verdict for one in each], margins)]
        verdict, why = part.verdict, _cause(claim, labels, part, bool(missing))
        if not figure.budget.converges:
            verdict, why = Verdict.UNDECIDED, NOT_CONVERGED
        seeds = max(sum(run.experiment.settings.seeds for run in cell.runs) for cell in part.pair)
        compared = _describe(claim, *part.pair)
        yield Finding(*head, compared, claim.stated, *part.measured, verdict, why, seeds)


def _listed(figures: Sequence[Figure]) -> list[tuple[Figure, Claim]]:
    listed = read_preset("claims", "papers")["by_figure"]
    return [(one, Claim(**claim)) for one in figures for claim in listed.get(one.name, [])]


def _conditions(figure: Figure, claim: Claim) -> Iterator[tuple[tuple[str, ...], list[Cell]]]:
    axes, every = [axis for axis in ("setting", "form") if axis != claim.along], figure.with_undrawn
    for labels in itertools.product(*(claim.where.get(a, figure.labels(a)) for a in axes)):
        if cells := every.where(**dict(zip(axes, labels, strict=True))):
            yield labels, cells


def _describe(claim: Claim, high: Cell, low: Cell) -> str:
    quantity = f"lead over {claim.lead_over}" if claim.lead_over else claim.measure
    sign = "-" if claim.lead_over else "/"
    place = [high.at[a] for a in ("series", "x") if a != claim.along and high.at[a] == low.at[a]]
    suffix = "".join(f" ({label})" for label in place if label != "")
    return f"{quantity}: {high.at[claim.along]} {sign} {low.at[claim.along]}{suffix}"


def _cause(claim: Claim, labels: Sequence[str], part: Comparison, waits: bool) -> str:
    if part.verdict == Verdict.HOLDS:
        parts = []
    elif isinstance(claim.cause, str):
        parts = [claim.cause]
    else:
        parts = [claim.cause.get(label, "") for label in labels]
    undecided = (UNFINISHED if waits else TOO_WIDE) * (part.verdict == Verdict.UNDECIDED)
    return " ".join(one for one in (undecided, UNLEARNED * part.learns_nothing, *parts) if one)


def _rounding_loss(text: str, bits: int, loss_db: float, cause: str = "") -> Finding:
    """The power that a large surface loses when the phases that align it are rounded."""
    wanted = physics.random_reflection(jax.random.key(0), (ROUNDED_DRAWS, ROUNDED_ELEMENTS))
    kept = physics.abs2((physics.quantize(wanted, bits) * wanted.conj()).mean(1))
    mean, least, most = -10 * np.log10(interval(np.asarray(kept)[None]))
    measured = Estimate(float(mean), float(most), float(least))
    verdict = verdicts.of_value(measured, loss_db, no_effect=0)
    outcome = verdict, cause * (verdict != Verdict.HOLDS)
    condition = f"{ROUNDED_ELEMENTS} elements"
    return Finding("", text, condition, "loss in dB", f"{loss_db:g}", *measured, *outcome)
