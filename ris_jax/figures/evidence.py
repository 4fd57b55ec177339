"""How one claim is weighed: its comparisons, and the rule that spends seeds on them."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ris_jax.experiments.statistics import interval, paired_difference
from ris_jax.figures import data, verdicts
from ris_jax.figures.plan import Cell, Figure, Run
from ris_jax.figures.runs import unfinished
from ris_jax.figures.verdicts import Estimate, Verdict

ERROR = 0.05
"""The chance that a comparison's interval misses, shared evenly among the looks that it may get."""
LEAST_LEARNED = 0.2
"""An agent learns nothing if its `share_learned` is known to be below this."""

type Pair = tuple[Cell, Cell]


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


class Comparison(NamedTuple):
    """Two cells, at the seeds that they had when it was last looked at."""

    pair: Pair
    measured: Estimate
    verdict: Verdict
    learns_nothing: bool


def weigh(
    figure: Figure, claim: Claim, cells: Sequence[Cell]
) -> tuple[list[Comparison], list[Run]]:
    """The claim's comparisons among these cells, and the runs that its next look waits for.

    Undecided comparisons get twice the seeds, `Budget.doublings` times at most, until one refutes
    the claim.
    """
    open_pairs, found = dict(enumerate(_pairs(claim, cells))), dict[int, Comparison]()
    for look in range(1 + figure.budget.doublings):
        both = [cell for pair in open_pairs.values() for cell in pair]
        both += [_rival(figure, claim, cell) for cell in both if claim.lead_over]
        both += [cell.yardstick for cell in both if cell.yardstick and figure.budget.converges]
        if missing := unfinished(run for cell in both for run in cell.runs):
            return list(found.values()), missing
        found |= {number: _compare(figure, claim, pair) for number, pair in open_pairs.items()}
        refuted = any(one.verdict == Verdict.FAILS for one in found.values())
        if refuted or look == figure.budget.doublings:
            break
        open_pairs = {
            number: (high.doubled(), low.doubled())
            for number, (high, low) in open_pairs.items()
            if found[number].verdict == Verdict.UNDECIDED
        }
    return list(found.values()), []


def _pairs(claim: Claim, cells: Sequence[Cell]) -> Iterator[Pair]:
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


def _compare(figure: Figure, claim: Claim, pair: Pair) -> Comparison:
    measure, error = data.MEASURES[claim.measure], ERROR / (1 + figure.budget.doublings)
    high, low = map(measure, pair)
    if claim.lead_over:
        rivals = [measure(_rival(figure, claim, cell)) for cell in pair]
        measured = Estimate(*paired_difference(high - rivals[0], low - rivals[1], error))
    else:
        # A slow solver has only the first of the draws.
        shared = min(high.shape[1], low.shape[1])
        ratio = verdicts.ratio_by_draw if pair[0].draw_each else verdicts.ratio
        measured = ratio(high[:, :shared], low[:, :shared], error)
    agents = [cell for cell in pair if cell.learns and figure.budget.converges]
    limits = [interval(data.share_learned(cell), error)[2] for cell in agents]
    nothing = bool(limits) and all(limit < LEAST_LEARNED for limit in limits)
    verdict = claim.verdict(measured)
    if nothing and verdict == Verdict.UNDECIDED:
        verdict = Verdict.UNLEARNED
    return Comparison(pair, measured, verdict, nothing)


def _rival(figure: Figure, claim: Claim, cell: Cell) -> Cell:
    return figure.where(setting=cell.at["setting"], series=claim.lead_over)[-1]
