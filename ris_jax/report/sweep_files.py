"""A sweep's tables, and over each swept field a plot with its numbers beside it."""

from pathlib import Path

from ris_jax.experiments import writing as files
from ris_jax.report.cited import Cited
from ris_jax.report.labels import Labels
from ris_jax.report.sweep import Sweep
from ris_jax.report.sweep_overlays import STEMS, plot_overlays
from ris_jax.report.sweep_pages import pages
from ris_jax.report.sweep_plots import plot_page
from ris_jax.report.sweep_tables import booktabs, latex

TABLES = ("results.md", "results.csv", "results.tex", "seeds.csv", "metrics.csv")
PLOT_KINDS = ("png", "pdf", "csv")


def write_sweep(
    sweep: Sweep, folder: Path, x: str | None, labels: Labels, cited: Cited | None
) -> None:
    """Write `TABLES`, and ``by_FIELD`` for the field `x`, or else for each swept one."""
    plots = dict(pages(sweep.fields, sweep.rows, x, labels, cited))
    names = [*TABLES, *(f"{stem}.{kind}" for stem in plots for kind in (*PLOT_KINDS, "tex"))]
    overlays = [f"{stem}.{kind}" for stem in STEMS for kind in PLOT_KINDS]
    files.make_folder(folder)
    if _is_unlisted_report(folder):
        drawn = [path.stem for path in folder.glob("by_*.pdf")]
        earlier = [f"{stem}.{kind}" for stem in drawn for kind in PLOT_KINDS]
        files.adopt(folder / name for name in (*TABLES[:4], *earlier))
    files.require_free(folder, names + overlays)
    for pattern in (*TABLES, *overlays, "by_*"):
        files.remove_ours(folder, pattern)
    files.write_text(folder / "results.md", repr(sweep))
    if not sweep.rows:
        return
    files.write_csv(folder / "results.csv", sweep.rows)
    files.write_csv(folder / "seeds.csv", sweep.seed_rows)
    files.write_text(folder / "results.tex", latex(sweep.heading, sweep.fields, sweep.rows, labels))
    files.write_csv(folder / "metrics.csv", sweep.metric_rows)
    plot_overlays(sweep, folder, labels)
    for stem, page in plots.items():
        plot_page(folder / stem, page)
        files.write_text(folder / f"{stem}.tex", booktabs(page))


def _is_unlisted_report(folder: Path) -> bool:
    """Whether a release that kept no list of its files wrote a report here."""
    if (folder / files.LEDGER).exists() or not (folder / "results.md").is_file():
        return False
    first = b" ".join((folder / "results.md").read_bytes().partition(b"\n")[0].split())
    return first.endswith((b"| paired difference | 95% interval | ms per draw |", b"a result:"))
