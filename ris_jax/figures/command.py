"""``ris-jax figure``: make the missing runs, draw the figures and judge the claims."""

from pathlib import Path

import jax

from ris_jax.cores import core_count
from ris_jax.experiments.folder import make_folder
from ris_jax.experiments.progress import Progress
from ris_jax.fields import Count, InputError, Natural, checked
from ris_jax.figures.plan import Figure, plan_figures
from ris_jax.figures.runs import make_runs, pieces, unfinished
from ris_jax.figures.workers import run_workers

DEFAULT_BUDGET = "quick"
CLUSTER_WORKERS = 8


def figure(
    name: str | None = None,
    budget: str = DEFAULT_BUDGET,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    worker: int | None = None,
    quiet: bool = False,
) -> Path:
    """Write a paper's figure, or with ``name="all"`` every one and the claims, and return `out`.

    The same call resumes. `workers` processes make the runs; by default one for each core, or one
    on a GPU. A call with a `worker` number is one of those: it makes runs and draws nothing.
    """
    workers = checked("workers", workers, Count | None)
    folder, figures = planned(name, budget, out)
    progress, runs = Progress(quiet), [run for one in figures for run in one.runs]
    make_folder(folder)
    if checked("worker", worker, Natural | None) is not None:
        make_runs(runs, progress, as_worker=True)
        return folder
    missing = unfinished(runs)
    progress.say(f"{len(missing)} of {len({run.folder for run in runs})} runs are still to make")
    usual = core_count() if jax.default_backend() == "cpu" else 1
    workers = min(workers or usual, len(pieces(missing)))
    if workers > 1:
        run_workers(workers, str(name), figures[0].budget, folder, quiet)
    _draw(figures, folder, progress, with_claims=name == "all")
    return folder


def planned(
    name: str | None = None, budget: str = DEFAULT_BUDGET, out: str | Path | None = None
) -> tuple[Path, list[Figure]]:
    """The folder and the figures of a call to `figure`, with nothing run or written."""
    if name is None:
        raise InputError("figure needs name=NAME or name=all; ris-jax --help lists the names")
    folder = Path(f"outputs/figures/{budget}" if out is None else checked("out", out, str))
    return folder.expanduser(), plan_figures(name, budget, folder.expanduser())


def _draw(figures: list[Figure], folder: Path, progress: Progress, with_claims: bool) -> None:
    """A run that fails holds back only the figures that need it."""
    # Imported late, so that workers do not load matplotlib.
    from ris_jax.figures.claims import judge_all
    from ris_jax.figures.claims_files import write_claims
    from ris_jax.figures.plots import PLOTS

    failures = []
    for one in figures:
        try:
            make_runs(one.runs, progress)
        except InputError as error:
            failures.append(f"{one.name} is not drawn: {error}")
            continue
        PLOTS[one.plot](folder / one.name, one)
        progress.say(f"drew {one.name}")
    if failures:
        raise InputError("; ".join(failures))
    if with_claims:
        write_claims(folder, figures, judge_all(figures))
