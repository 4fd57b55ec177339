"""From a run's folder to the files that explain its tree."""

from pathlib import Path

from ris_jax.agents.ppo_tree import TreePPO
from ris_jax.experiments import policies
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.experiments.writing import LEDGER, adopt, make_folder, require_free, write_text
from ris_jax.fields import InputError, Natural, checked
from ris_jax.report.explain import text
from ris_jax.report.explain.importance import draw_importance
from ris_jax.report.explain.path_picture import draw_path
from ris_jax.report.explain.subject import Subject, visited
from ris_jax.report.explain.tree_pictures import draw_short_rules, draw_tree

SOURCE = "policy.py"
PICTURES = ("tree", "path", "short_rules", "importance")
FILES: tuple[str, ...] = (SOURCE, "rules.txt", "short_rules.txt")
FILES += tuple(f"{stem}.{kind}" for stem in PICTURES for kind in ("png", "pdf", "csv"))


def explain(
    run: str | Path | None = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    decision: int = 0,
) -> Path:
    """Write the pictures, rules and ``policy.py`` of a run's tree into `out`, and return it.

    `out` defaults to the folder ``explain`` in the run. `seed` picks one of the run's seeds, by
    default the first, and `decision` the state whose path is drawn.
    """
    if run is None:
        raise InputError("explain needs run=DIR, the out folder of a run with agent=ppo_cdt")
    run = Path(checked("run", run, str)).expanduser()
    folder = run / "explain" if out is None else Path(checked("out", out, str)).expanduser()
    decision = checked("decision", decision, Natural)
    subject = subject_of(run, seed, decision)
    _prepare(folder)
    write_explanation(folder, subject, decision)
    return folder


def subject_of(run: Path, seed: int | None = None, decision: int = 0) -> Subject:
    """The tree of one of a run's seeds, with states that reach as far as `decision`."""
    experiment = policies.reconfigure(run)[0]
    scenario, agent = experiment.scenario, experiment.agent
    assert agent
    if not isinstance(agent, TreePPO):
        raise InputError(
            f"run: {run} has no tree to explain: it was trained with agent={agent.name}; "
            "train with agent=ppo_cdt"
        )
    states = agent.pruning_episodes * agent.pruning_steps
    if decision >= states:
        raise InputError(f"decision must be below {states}, the number of states, not {decision}")
    weights = policies.one_seed(run, experiment, seed)
    seed = experiment.settings.seed if seed is None else seed
    seen = visited(agent, scenario, stream_key(seed, Stream.FINISHING), weights)
    return Subject(weights, scenario.environment(agent.discrete), seen)


def write_explanation(folder: Path, subject: Subject, decision: int) -> None:
    """Every file of an explanation."""
    write_text(folder / SOURCE, text.policy_source(subject))
    write_text(folder / "rules.txt", text.hard_rules(subject))
    write_text(folder / "short_rules.txt", text.short_rules(subject))
    draw_tree(folder / "tree", subject)
    draw_path(folder / "path", subject, decision)
    draw_short_rules(folder / "short_rules", subject)
    draw_importance(folder / "importance", subject)


def _prepare(folder: Path) -> None:
    """Make the folder, unless a file of the user's own would be lost in it."""
    make_folder(folder)
    source, listed = folder / SOURCE, (folder / LEDGER).exists()
    if not listed and source.is_file() and source.read_bytes().startswith(text.MARK.encode()):
        adopt(folder / name for name in FILES)
    require_free(folder, FILES)
