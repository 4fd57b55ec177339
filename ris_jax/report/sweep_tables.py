"""A sweep's rows as Markdown and as LaTeX. Whatever users named things stays text."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ris_jax.report.labels import Labels
from ris_jax.report.sweep_pages import Page, Rows
from ris_jax.report.table import format_interval, format_number

LATEX_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
} | {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}


def markdown(heading: Sequence[str], fields: Sequence[str], rows: Rows, problems: Rows) -> str:
    """The results, and below them the jobs that have none."""
    parts = [*map(_markdown_text, heading), _markdown_table(_cells(fields, rows))] if rows else []
    if problems:
        listed = [list(problems[0]), *(list(problem.values()) for problem in problems)]
        parts += ["Jobs without a result:", _markdown_table(listed)]
    return "\n\n".join(parts)


def latex(heading: Sequence[str], fields: Sequence[str], rows: Rows, labels: Labels) -> str:
    """A ``tabular`` that needs no package, with a line for each point and method."""
    quantities = [labels.name(row["metric"], row["unit"]) for row in rows]
    mixed, broken = len(set(quantities)) > 1, any(row["violations"] for row in rows)
    left = [*map(labels.name, fields), "Method", *["Metric"] * mixed]
    right = ["Mean" if mixed else quantities[0], "ms a draw", *["Violations"] * broken]
    body = [list(map(_latex_text, left + right))]
    for row, quantity in zip(rows, quantities, strict=True):
        names = ["--" if row[one] is None else labels.value(one, row[one]) for one in fields]
        names += [labels.name(row["method"]), *[quantity] * mixed]
        numbers = [(row["mean"], row["low"], row["high"]), (1e3 * row["seconds_per_sample"],)]
        cells = [*map(_latex_text, names), *(_latex_number(*one) for one in numbers)]
        body.append(cells + [f"{row['violations']:g}"] * broken)
    first, *lines = (" & ".join(line) + r" \\" for line in body)
    opening = rf"\begin{{tabular}}{{{'l' * len(left)}{'r' * len(right)}}}"
    table = [opening, r"\hline", first, r"\hline", *lines, r"\hline", r"\end{tabular}"]
    return "\n".join([*(f"% {_latex_text(one)}" for one in heading), *table])


def booktabs(page: Page) -> str:
    """For each panel a ``tabular`` of its curves by x."""
    tables = []
    for quantity, title, ticks, curves in page.panels:
        heading = ", ".join([quantity, *title.splitlines()])
        body = [list(map(_latex_text, [page.axis, *ticks.values()]))]
        for curve in curves:
            numbers = (_latex_number(*curve.limits.get(x, ())) for x in ticks)
            body.append([_latex_text(curve.label), *numbers])
        names, *lines = (" & ".join(line) + r" \\" for line in body)
        above = rf"& \multicolumn{{{len(ticks)}}}{{c}}{{{_latex_text(heading)}}} \\"
        opening = [rf"\begin{{tabular}}{{l{'r' * len(ticks)}}}", r"\toprule", above, names]
        tables.append("\n".join([*opening, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"]))
    return "\n\n".join(tables)


def _latex_text(label: str) -> str:
    return " ".join(label.split()).translate(str.maketrans(LATEX_SYMBOLS))


def _latex_number(mean: float = math.nan, low: float = math.nan, high: float = math.nan) -> str:
    """With half of the 95% interval, to that one's second digit."""
    if not math.isfinite(mean):
        return "--"
    if not (half := (high - low) / 2) > 0 or math.isinf(half):
        return f"${format_number(mean)}$"
    places = min(max(1 - math.floor(math.log10(half)), 0), 6)
    return rf"${mean:.{places}f} \pm {half:.{places}f}$"


def _cells(fields: Sequence[str], rows: Rows) -> list[list[str]]:
    def line(row: Mapping[str, Any]) -> list[Any]:
        return [
            *(row[name] for name in (*fields, "method", "seeds")),
            format_number(row["mean"]),
            format_interval(row["low"], row["high"]),
            row["unit"],
            row["best_solver"],
            format_number(row["difference"], 3),
            format_interval(row["difference_low"], row["difference_high"], 3),
            format_number(1e3 * row["seconds_per_sample"], 3),
            *[row["violations"]] * broken,
        ]

    broken = any(row["violations"] for row in rows)
    heading = [*fields, "method", "seeds", "mean", "95% interval", "unit", "best solver"]
    heading += ["paired difference", "95% interval", "ms per draw", *["violations"] * broken]
    return [
        ["-" if cell is None else " ".join(str(cell).split()) for cell in cells]
        for cells in (heading, *map(line, rows))
    ]


def _markdown_text(text: str) -> str:
    # An underscore inside a word is not emphasis, and most names here have one.
    special = r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])|^#"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _markdown_table(lines: Sequence[Sequence[str]]) -> str:
    escaped = [list(map(_markdown_text, line)) for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*escaped, strict=True)]
    escaped.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in escaped)
