"""``ris-jax figure``: make the missing runs, draw the figures and judge the claims."""

from pathlib import Path

from ris_jax.cores import core_count, on_cpu
from ris_jax.experiments.folder import CONFIG, ERROR
from ris_jax.experiments.formats import read_json
from ris_jax.experiments.progress import Progress
from ris_jax.experiments.writing import LEDGER, adopt, make_folder, require_free
from ris_jax.fields import Count, InputError, Natural, checked
from ris_jax.figures.claims import judge_all, wanted_runs
from ris_jax.figures.claims_files import write_claims
from ris_jax.figures.plan import Figure, Run, plan_figures
from ris_jax.figures.runs import make_runs, pieces, unfinished
from ris_jax.figures.workers import run_workers
from ris_jax.presets import preset_names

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
    _require_free(folder, figures, name)

    def wanted() -> list[Run]:
        return (
            runs + wanted_runs(figures) if name == "all" and figures[0].budget.converges else runs
        )

    if checked("worker", worker, Natural | None) is not None:
        make_runs(wanted, progress)
        return folder
    missing = unfinished(known := wanted())
    progress.say(f"{len(missing)} of {len({run.folder for run in known})} runs are still to make")
    usual = core_count() if on_cpu() else 1
    workers = min(workers or usual, len(pieces(missing)))
    if workers > 1:
        run_workers(workers, str(name), figures[0].budget, folder, quiet)
    make_runs(wanted, progress, wait=True)
    return draw(folder, figures, name, progress)


def planned(
    name: str | None = None, budget: str = DEFAULT_BUDGET, out: str | Path | None = None
) -> tuple[Path, list[Figure]]:
    """The folder and the figures of a call to `figure`, with nothing run or written."""
    if name is None:
        raise InputError("figure needs name=NAME or name=all; ris-jax --help lists the names")
    folder = Path(f"outputs/figures/{budget}" if out is None else checked("out", out, str))
    return folder.expanduser(), plan_figures(name, budget, folder.expanduser())


def draw(folder: Path, figures: list[Figure], name: str | None, progress: Progress) -> Path:
    """Draw from the runs that are there. One that is not holds back only its own figures."""
    # Imported late, so that workers do not load matplotlib.
    from ris_jax.figures.plots import PLOTS

    failures = []
    for one in figures:
        if missing := unfinished(one.runs):
            error = missing[0].folder / ERROR
            reason = error.read_text(encoding="utf-8").strip() if error.exists() else "unfinished"
            failures.append(f"{one.name} is not drawn: {missing[0].folder}: {reason}")
            continue
        PLOTS[one.plot](folder / one.name, one)
        progress.say(f"drew {one.name}")
    if failures:
        raise InputError("; ".join(failures))
    if name == "all":
        write_claims(folder, figures, judge_all(figures))
    return folder


def _require_free(folder: Path, figures: list[Figure], name: str | None) -> None:
    def pictures(stems: list[str]) -> list[str]:
        return [f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf", "csv")]

    claims = ["claims.md", "claims.csv"]
    earlier = (read_json(path) for path in folder.glob(f"runs/*/*/{CONFIG}"))
    # Format 1 kept no list of its files.
    if not (folder / LEDGER).exists() and any(saved["format"] == 1 for saved in earlier):
        stems = [f"{one}{end}" for one in preset_names("figure") for end in ("", "_default")]
        adopt(folder / one for one in (*pictures(stems), *claims))
    require_free(folder, pictures([one.name for one in figures]) + claims * (name == "all"))
