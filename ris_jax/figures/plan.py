"""From a figure's config and a budget to its cells, and the ordinary runs behind each.

A config has up to four axes, each a mapping from labels to fields. A cell is one label of each,
with their fields merged, and then those of any `exceptions` that name it. Any value may be a
mapping from budgets to values. The field `experiment` stands for those of that shipped experiment.
"""

import dataclasses
import functools
import importlib.util
import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from ris_jax.experiments.config import configure
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.folder import Shelf
from ris_jax.experiments.plans import Plan
from ris_jax.fields import Config, Count, Natural, Positive, require_known
from ris_jax.presets import merged, preset_names, read_preset

AXES = ("setting", "form", "x", "series")
"""Where their fields clash, the later one wins."""
SCHEDULES = ("exploration_steps", "anneal_steps")
TRAINING_ONLY: tuple[str, ...] = ("agent.", "steps", "eval_every", "preset")
TRAINING_ONLY += ("scenario.formulation", "scenario.paper_")


class Budget(Config):
    """How much work stands behind each point."""

    name: str
    seeds: Count
    side_by_side: bool = False
    """Whether a cell's seeds train in one run, as suits a GPU, or each in its own."""
    samples: Count
    length: Positive
    """Training steps and schedules, as a multiple of the tuned ones."""
    validations: Count
    """Points of a learning curve."""
    converges: bool = True
    doublings: Natural = 0
    """How often the seeds of an undecided comparison are doubled."""


class Run(NamedTuple):
    """A `train` if the experiment has an agent, and otherwise a `solve`."""

    experiment: Experiment
    folder: Path


class Cell(NamedTuple):
    """One method at one point."""

    at: dict[str, Any]
    """Its label on each of `AXES`; empty text where the figure lacks that axis."""
    method: str
    variant: int
    """Tells apart the lines of one method."""
    runs: list[Run]
    draw_each: bool
    """Whether each run is on a fixed draw of its own."""
    doubled: "Callable[[], Cell]"
    """Plans it with twice the seeds."""
    yardstick: "Cell | None" = None
    """The best solver on its draws, for an agent or for fixed draws."""

    @property
    def learns(self) -> bool:
        """Whether its method is an agent."""
        return self.runs[0].experiment.agent is not None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Figure:
    """A figure's config at one budget."""

    name: str
    title: str
    plot: str
    label: str
    note: str = ""
    """What a reader of its claims must know."""
    x_label: str = ""
    log_x: bool = False
    budget: Budget
    cells: list[Cell]
    undrawn: list[Cell]
    """Those that only its claims read."""

    @property
    def runs(self) -> list[Run]:
        """Every run that its picture reads."""
        yardsticks = [cell.yardstick for cell in self.cells if cell.draw_each and cell.yardstick]
        return [run for cell in self.cells + yardsticks for run in cell.runs]

    @property
    def with_undrawn(self) -> Self:
        """As its claims see it."""
        return dataclasses.replace(self, cells=self.cells + self.undrawn, undrawn=[])

    def labels(self, axis: str) -> list[Any]:
        """An axis's labels, in order."""
        return list(dict.fromkeys(cell.at[axis] for cell in self.cells))

    def where(self, **labels: Any) -> list[Cell]:
        """The cells that have these labels."""
        return [cell for cell in self.cells if labels.items() <= cell.at.items()]


def plan_figures(name: str, budget_name: str, out: Path) -> list[Figure]:
    """The figure of that name, or all of them, with their runs in folders under `out`."""
    require_known(name, ["all", *preset_names("figure")], "figure")
    require_known(budget_name, preset_names("budgets"), "budget")
    budget = Budget(name=budget_name, **read_preset("budgets", budget_name))
    # Many cells need the same run, which is slow to configure.
    run_of = functools.cache(functools.partial(_run, budget, Shelf(out / "runs" / budget.name)))
    figures = []
    for one in preset_names("figure") if name == "all" else [name]:
        own = read_preset("figure", one)
        config = _at_budget(
            merged(read_preset("figure_defaults", own.pop("paper")), own), budget.name
        )
        exceptions, config["cells"], config["undrawn"] = config.pop("exceptions", []), [], []
        for at, fields in _points(config.pop("fields"), config.pop("axes"), budget.name):
            for exception in exceptions:
                if all(at[axis] in labels for axis, labels in exception["where"].items()):
                    fields |= exception["fields"]
            installed = importlib.util.find_spec(fields.pop("needs", "ris_jax"))
            if installed and budget.name in fields.pop("only", [budget.name]):
                cells = config["cells" if fields.pop("drawn", True) else "undrawn"]
                cells.append(_cell(at, fields, budget, run_of))
        figures.append(Figure(name=one, budget=budget, **config))
    return figures


def _at_budget(value: Any, budget: str) -> Any:
    if not isinstance(value, Mapping):
        return value
    if value and set(value) <= set(preset_names("budgets")):
        return value.get(budget)
    chosen = {name: _at_budget(part, budget) for name, part in value.items()}
    return {name: part for name, part in chosen.items() if part is not None}


def _points(common: Any, axes: Any, budget: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    def entries(axis: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
        return [item for item in axis.items() if budget in item[1].get("only", [budget])]

    # An x axis is written as one field and its values, unless a series brings its own.
    numbers = {x: {field: x} for field, values in axes.get("x", {}).items() for x in values}
    outer = [entries(axes.get(axis, {"": {}})) for axis in ("setting", "form", "series")]
    for setting, form, series in itertools.product(*outer):
        for x in entries(series[1].get("x") or numbers or {"": {}}):
            labels, parts = zip(setting, form, x, series, strict=True)
            fields = {name: value for part in (common, *parts) for name, value in part.items()}
            own = {name: value for name, value in fields.items() if name not in ("only", "x")}
            yield dict(zip(AXES, labels, strict=True)), own


def _cell(
    at: dict[str, Any], given: Mapping[str, Any], budget: Budget, run_of: Callable[[str], Run]
) -> Cell:
    fields: dict[str, Any] = {"samples": budget.samples, **given}
    if "experiment" in fields:
        fields = _flat(read_preset("experiment", fields.pop("experiment"))) | fields
    method, variant = fields.pop("method", fields.get("agent")), fields.pop("variant", 0)
    seeds, length = range(fields.pop("seeds", budget.seeds)), fields.pop("length", budget.length)
    seed_field, draw_each = fields.pop("seed_field", None), fields.pop("draw_for_each_seed", False)
    learns, best = "agent" in fields, fields.pop("best_solver")
    if draw_each:
        repeats = [{"seed": seed} for seed in seeds]
    elif learns and budget.side_by_side:
        repeats = [{"seeds": len(seeds)}]
    elif learns:
        repeats = [{"seed": seed, "test_seed": 0} for seed in seeds]
    else:
        repeats = [{seed_field: seed} for seed in seeds] if seed_field else [{}]

    def repeated(common: dict[str, Any], repeats: list[Any]) -> list[Run]:
        return [run_of(json.dumps(common | own, sort_keys=True)) for own in repeats]

    def solves(method: str, without: tuple[str, ...], repeats: list[Any]) -> list[Run]:
        kept = {name: value for name, value in fields.items() if not name.startswith(without)}
        return repeated(kept | {"methods": [method]}, repeats)

    if learns:
        runs = repeated(fields | {"length": length}, repeats)
    else:
        runs = solves(method, TRAINING_ONLY, repeats)
    doubled = functools.partial(_cell, at, {**given, "seeds": 2 * len(seeds)}, budget, run_of)
    cell = Cell(at, method, variant, runs, draw_each, functools.cache(doubled))
    if not (draw_each or learns):
        return cell
    limits = (*TRAINING_ONLY, "agent", "bits", "scenario.solver_")
    at_its_best = solves(best, limits, repeats if draw_each else [{}])
    return cell._replace(yardstick=cell._replace(method=best, variant=0, runs=at_its_best))


def _run(budget: Budget, shelf: Shelf, as_json: str) -> Run:
    """Found by its config, so that figures which need the same run share it."""
    fields = json.loads(as_json)
    if "agent" in fields:
        length = fields.pop("length")
        command, experiment = "train", _training(fields, length, budget)
    else:
        command, experiment = "solve", configure(learns=False, **_nested(fields))
    return Run(experiment, shelf.place(Plan(command, experiment)))


def _training(fields: Mapping[str, Any], length: float, budget: Budget) -> Experiment:
    scenario, agent, settings = configure(methods=[], **_nested(fields))
    assert agent
    steps, own = round(length * settings.steps), agent.fields()
    changes = {name: round(length * own[name]) for name in SCHEDULES if name in own}
    if "warmup_steps" in own:
        changes["warmup_steps"] = min(own["warmup_steps"], steps // 4)
    agent = agent.replace(**changes)
    steps = max(steps, agent.steps_to_learn)
    settings = settings.replace(steps=steps, eval_every=max(steps // budget.validations, 1))
    return Experiment(scenario, agent, settings)


def _flat(experiment: Mapping[str, Any]) -> dict[str, Any]:
    """An experiment's fields as the command line has them."""
    flat: dict[str, Any] = {}
    for part, value in experiment.items():
        if isinstance(value, Mapping):
            flat |= {f"{part}.{name}": own for name, own in value.items()}
        elif part != "defaults":
            flat[part] = value
    return flat


def _nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fields as the command line has them, as keywords of `configure`."""
    keywords: dict[str, Any] = {}
    for name, value in fields.items():
        part, _, field = name.partition(".")
        if part in ("scenario", "agent"):
            keywords.setdefault(part, {})[field or "name"] = value
        else:
            keywords[name] = value
    return keywords
