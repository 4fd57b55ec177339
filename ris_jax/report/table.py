"""A result as a plain-text table."""

import io
import math
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ris_jax.report.setting import setting


def format_table(result: Mapping[str, Any]) -> str:
    """Each method's mean, 95% interval, share of the reference, other metrics and time."""
    reference, others = result["share_of"], result["other_metrics"]
    table = Table(box=box.MARKDOWN)
    table.add_column("method")
    headings = [_heading(result["metric"], result["unit"]), "95% interval"]
    headings += [f"% of {reference}"] * bool(reference)
    headings += [_heading(name, unit) for name, unit in others.items()]
    broken = "violations" not in others and any(e["violations"] for e in result["methods"].values())
    for heading in (*headings, *["violations"] * broken, "ms per draw"):
        table.add_column(heading, justify="right")
    for name, entry in result["methods"].items():
        cells = [format_number(entry["mean"]), format_interval(*entry["ci95"])]
        cells += [_share(entry.get("share"))] * bool(reference)
        cells += [format_number(entry[other]["mean"]) for other in others]
        cells += [str(entry["violations"])] * broken
        seconds = entry["seconds_per_sample"]
        table.add_row(name, *cells, format_number(seconds and 1e3 * seconds, 3))
    text = io.StringIO()
    console = Console(
        file=text, width=1000, markup=False, emoji=False, color_system=None, force_jupyter=False
    )
    console.print(table)
    rows = [row.rstrip() for row in text.getvalue().splitlines() if row.strip()]
    config, count = result["config"], result["samples"]
    draws = f"{count} test draw{'s' * (count != 1)}"
    title = (
        f"{config['scenario']['name']}, bits={config['bits']}, refine={result['refine']}, {draws}"
    )
    notes = [f"Note: {caveat}." for caveat in result.get("caveats", ())]
    notes += [
        f"Note: {name} is a reference that knows the true channel."
        for name, entry in result["methods"].items()
        if entry["kind"] == "reference"
    ]
    notes += ["A draw on which a design breaks a limit gets the worst score."] * broken
    return "\n".join([title, ", ".join(setting(result)), "", *rows, *[""] * bool(notes), *notes])


def _heading(name: str, unit: str) -> str:
    return name.replace("_", " ") + (f" ({unit})" if unit else "")


def format_number(value: float | None, digits: int = 4) -> str:
    """`value` to so many significant digits, or a dash if there is none."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def format_interval(low: float | None, high: float | None, digits: int = 4) -> str:
    """Its two ends, or a dash if there is none."""
    ends = [format_number(end, digits) for end in (low, high)]
    return "-" if "-" in ends else " to ".join(ends)


def _share(share: Mapping[str, Any] | None) -> str:
    if share is None:
        return "-"
    mean, high = share["mean"], share["ci95"][1]
    return f"{100 * mean:.1f}" + ("" if high is None else f" ± {100 * (high - mean):.1f}")
