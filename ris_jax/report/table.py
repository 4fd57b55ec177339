"""A result as a plain-text table."""

import io
import math
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def format_table(result: Mapping[str, Any]) -> str:
    """Each method's mean, 95% interval, share of the reference, other metrics and time."""
    reference, others = result["share_of"], result["other_metrics"]
    table = Table(box=box.MARKDOWN)
    table.add_column("method")
    headings = [_heading(result["metric"], result["unit"]), "95% interval"]
    headings += [f"% of {reference}"] * bool(reference)
    headings += [_heading(name, unit) for name, unit in others.items()]
    for heading in (*headings, "ms per draw"):
        table.add_column(heading, justify="right")
    for name, entry in result["methods"].items():
        cells = [format_number(entry["mean"]), " to ".join(map(format_number, entry["ci95"]))]
        cells += [_share(entry.get("share"))] * bool(reference)
        cells += [format_number(entry[other]["mean"]) for other in others]
        table.add_row(name, *cells, format_number(1e3 * entry["seconds_per_sample"], 3))
    text = io.StringIO()
    console = Console(file=text, width=1000, markup=False, emoji=False, force_jupyter=False)
    console.print(table)
    rows = [row.rstrip() for row in text.getvalue().splitlines() if row.strip()]
    config, count = result["config"], result["samples"]
    draws = f"{count} test draw{'s' * (count != 1)}"
    title = (
        f"{config['scenario']['name']}, bits={config['bits']}, refine={result['refine']}, {draws}"
    )
    return "\n".join([title, "", *rows])


def _heading(name: str, unit: str) -> str:
    return name.replace("_", " ") + (f" ({unit})" if unit else "")


def format_number(value: float | None, digits: int = 4) -> str:
    """`value` to so many significant digits, or a dash if there is none."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def _share(share: Mapping[str, Any] | None) -> str:
    if share is None:
        return "-"
    return f"{100 * share['mean']:.1f} ± {100 * (share['ci95'][1] - share['mean']):.1f}"
