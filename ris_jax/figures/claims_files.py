"""The verdicts as ``claims.csv``, and as a page with the figures."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ris_jax.experiments.writing import write_csv, write_text
from ris_jax.figures.claims import Finding
from ris_jax.figures.plan import Figure
from ris_jax.figures.verdicts import Verdict

COLUMNS: tuple[str, ...] = ("Condition", "Weakest comparison", "Paper", "Measured (95%)", "Seeds")
COLUMNS += ("Verdict", "Likely cause")


def write_claims(folder: Path, figures: Sequence[Figure], findings: Sequence[Finding]) -> None:
    """Write ``claims.csv`` and ``claims.md``."""
    budget = figures[0].budget.name
    write_csv(folder / "claims.csv", [one._asdict() | {"budget": budget} for one in findings])
    lines = [
        "# The papers' figures and claims",
        "",
        f"Written by `ris-jax figure name=all budget={budget}`; [claims.csv](claims.csv) has the "
        "same rows. The verdict on a paper is the one in its own formulation. Rows marked "
        '"default" put the same claim to this project\'s formulation, and rows marked "mended" to '
        "the UAV paper's with the changes that make it learn. The manual's "
        "page on figures has the method and the rules of the verdicts.",
        "",
        *_overview(findings),
    ]
    for figure in figures:
        picture = f"![{figure.title}]({figure.name}.png)"
        caption = f"{figure.title}, [as numbers]({figure.name}.csv). {figure.note}".strip()
        lines += ["", f"## `{figure.name}`", "", caption]
        lines += ["", picture, *_tables([one for one in findings if one.figure == figure.name])]
    lines += ["", "## Claims with no figure", *_tables([one for one in findings if not one.figure])]
    write_text(folder / "claims.md", "\n".join(lines))


def _overview(findings: Sequence[Finding]) -> Iterator[str]:
    """A row for each claim, with its conditions under their verdicts."""
    verdicts = list(Verdict)[::-1]
    yield _row(["Claim", *(verdict.capitalize() for verdict in verdicts)])
    yield _row(["---"] * (1 + len(verdicts)))
    for (figure, claim), rows in itertools.groupby(findings, lambda one: (one.figure, one.claim)):
        conditions: dict[Verdict, list[str]] = {verdict: [] for verdict in verdicts}
        for one in rows:
            conditions[one.verdict].append(one.condition or "all settings")
        link = f"[{claim}](#{figure or 'claims-with-no-figure'})"
        yield _row([link, *map("<br>".join, conditions.values())])


def _tables(findings: Sequence[Finding]) -> Iterator[str]:
    for claim, rows in itertools.groupby(findings, lambda finding: finding.claim):
        yield from ("", f"**{claim}**", "", _row(COLUMNS), _row(["---"] * len(COLUMNS)))
        for one in rows:
            cells = one.condition, one.compared, one.paper, _measured(one), str(one.seeds or "")
            yield _row([*cells, one.verdict, one.likely_cause])


def _measured(one: Finding) -> str:
    if math.isnan(one.measured):
        return ""
    value, low, high = (f"{float(f'{x:.3g}'):g}" for x in (one.measured, one.low, one.high))
    return value.replace("inf", "∞") if low == high else f"{value} ({low} to {high})"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
