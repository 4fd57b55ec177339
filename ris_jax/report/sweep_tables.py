"""A sweep's rows as Markdown and as LaTeX. Whatever users named things stays text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ris_jax.report.table import format_number

type Rows = Sequence[Mapping[str, Any]]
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


def markdown(fields: Sequence[str], rows: Rows, problems: Rows) -> str:
    """The results, and below them the jobs that have none."""
    parts = [_markdown_table(_cells(fields, rows))] if rows else []
    if problems:
        listed = [list(problems[0]), *(list(problem.values()) for problem in problems)]
        parts += ["Jobs without a result:", _markdown_table(listed)]
    return "\n\n".join(parts)


def latex(fields: Sequence[str], rows: Rows) -> str:
    """A ``tabular`` that needs no package."""
    heading, *body = (
        " & ".join(cell.translate(str.maketrans(LATEX_SYMBOLS)) for cell in line) + r" \\"
        for line in _cells(fields, rows)
    )
    columns = "l" * (len(fields) + 1) + "rrrllrrr"
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def _cells(fields: Sequence[str], rows: Rows) -> list[list[str]]:
    def line(row: Mapping[str, Any]) -> list[Any]:
        return [
            *(row[name] for name in (*fields, "method", "seeds")),
            format_number(row["mean"]),
            f"{format_number(row['low'])} to {format_number(row['high'])}",
            row["unit"],
            row["best_solver"],
            format_number(row["difference"], 3),
            " to ".join(format_number(row[f"difference_{end}"], 3) for end in ("low", "high")),
            format_number(1e3 * row["seconds_per_sample"], 3),
        ]

    heading = [*fields, "method", "seeds", "mean", "95% interval", "unit", "best solver"]
    heading += ["paired difference", "95% interval", "ms per draw"]
    return [
        ["-" if cell is None else " ".join(str(cell).split()) for cell in cells]
        for cells in (heading, *map(line, rows))
    ]


def _markdown_table(lines: Sequence[Sequence[str]]) -> str:
    # An underscore inside a word is not emphasis, and most names here have one.
    special = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
    escaped = [[special.sub(r"\\\g<0>", " ".join(c.split())) for c in line] for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*escaped, strict=True)]
    escaped.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in escaped)
