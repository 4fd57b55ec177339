"""A sweep's rows as Markdown and as LaTeX. Whatever users named things stays text."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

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


def latex(heading: Sequence[str], fields: Sequence[str], rows: Rows) -> str:
    """A ``tabular`` that needs no package."""
    escapes, cells = str.maketrans(LATEX_SYMBOLS), _cells(fields, rows)
    names, *body = (" & ".join(cell.translate(escapes) for cell in line) + r" \\" for line in cells)
    columns = ("l" * (len(fields) + 1) + "rrrllrrrr")[: len(cells[0])]
    above = [
        rf"\multicolumn{{{len(columns)}}}{{l}}{{{one.translate(escapes)}}} \\" for one in heading
    ]
    lines = [rf"\begin{{tabular}}{{{columns}}}", *above, r"\hline", names, r"\hline", *body]
    return "\n".join([*lines, r"\hline", r"\end{tabular}"])


def booktabs(page: Page) -> str:
    """For each panel a ``tabular`` of its curves by x, as mean ± half of the 95% interval."""

    def text(label: str) -> str:
        return " ".join(label.split()).translate(str.maketrans(LATEX_SYMBOLS))

    def cell(mean: float = math.nan, low: float = math.nan, high: float = math.nan) -> str:
        if not math.isfinite(mean):
            return "--"
        if not (half := (high - low) / 2) > 0 or math.isinf(half):
            return f"${format_number(mean)}$"
        # To the second digit of the interval.
        places = min(max(1 - math.floor(math.log10(half)), 0), 6)
        return rf"${mean:.{places}f} \pm {half:.{places}f}$"

    tables = []
    for quantity, title, ticks, curves in page.panels:
        heading = ", ".join([quantity, *title.splitlines()])
        body = [[text(page.axis), *map(text, ticks.values())]]
        body += [[text(c.label), *(cell(*c.limits.get(x, ())) for x in ticks)] for c in curves]
        names, *lines = (" & ".join(line) + r" \\" for line in body)
        above = rf"& \multicolumn{{{len(ticks)}}}{{c}}{{{text(heading)}}} \\"
        opening = [rf"\begin{{tabular}}{{l{'r' * len(ticks)}}}", r"\toprule", above, names]
        tables.append("\n".join([*opening, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"]))
    return "\n\n".join(tables)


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
