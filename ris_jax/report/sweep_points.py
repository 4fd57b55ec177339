"""Which runs are repeats of one point, and which fields tell the points apart."""

import copy
import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from ris_jax.experiments.formats import comparable
from ris_jax.presets import read_preset

REPEATS = ("seed", "seeds", "test_seed", "methods", "designs", "run")
"""Runs that differ in these alone are repeats of one point."""
CHOICES = ("scenario.name", "agent.name", "surface.name", "objective.name", "bits")
TUNED_FOR: tuple[str, ...] = (
    *CHOICES[:4],
    "agent._target_",
    "scenario.formulation",
    "scenario.pilots",
)
TUNED_FOR += ("scenario.random_layouts",)
TRAINED = "trained."
FOLDER = "folder"


class Run:
    """A finished run."""

    def __init__(self, name: str, result: dict[str, Any]) -> None:
        self.name, self.result, config = name, result, result["config"]
        self.seed = config["seed"]
        self.test_seed = self.seed if config["test_seed"] is None else config["test_seed"]
        self.fields = _fields(config) | {"samples": result["samples"]}
        trained = result.get("trained", result if "training" in result else {})
        self.behind = _digests(result)
        """What no field shows: the data, the user's code, and what a policy was trained on."""
        if trained:
            training = _fields(trained["config"]) | _digests(trained)
            self.behind |= {TRAINED + name: str(value) for name, value in training.items()}

    @functools.cached_property
    def units(self) -> dict[str, str]:
        """Of each of its metrics, its own first."""
        return {self.result["metric"]: self.result["unit"], **self.result["other_metrics"]}

    def measured_in(self, metric: str) -> Self:
        """This run as if that were its metric. Another than its own ranks no method."""
        if metric == self.result["metric"]:
            return self
        methods = {}
        for name, entry in self.result["methods"].items():
            methods[name] = {**entry, **entry[metric], "difference": None}
            if "per_seed" in entry:
                # Only the mean over its seeds is stored.
                methods[name]["per_seed"] = [entry[metric]["mean"]]
        other = copy.copy(self)
        other.result = self.result | {"metric": metric, "unit": self.units[metric]}
        other.result |= {"methods": methods, "higher_is_better": None}
        return other

    def value(self, field: str) -> Any:
        """Its entry in a column."""
        return self.fields.get(field, self.behind.get(field))

    def means(self, method: str) -> dict[int, float]:
        """Each seed's mean. A solver has one, under the seed of its draws."""
        entry = self.result["methods"][method]
        means = dict(enumerate(entry.get("per_seed", ()), self.seed))
        means = means or {self.test_seed: entry["mean"]}
        return {seed: math.nan if mean is None else mean for seed, mean in means.items()}


def points(runs: Sequence[Run]) -> tuple[list[str], dict[tuple[Any, ...], list[Run]]]:
    """The fields to show, and the runs at each combination of their values."""
    names = list(dict.fromkeys(name for run in runs for name in run.fields))
    fields = [name for name in CHOICES if _differs([runs], name)]
    fields += [name for name in names if name not in CHOICES and _was_chosen(runs, name)]
    groups = _grouped(runs, fields)
    for name in (*names, *dict.fromkeys(name for run in runs for name in run.behind)):
        if _differs(groups.values(), name):
            fields.append(name)
            groups = _grouped(runs, fields)
    for group in filter(_disagree, groups.values()):
        for run in group:
            run.behind[FOLDER] = run.name
    fields += [FOLDER] * any(FOLDER in run.behind for run in runs)
    return fields, _grouped(runs, fields)


def value_order(value: Any) -> tuple[bool, Any]:
    """A sort key that puts numbers in order, and words after them."""
    return (False, value) if isinstance(value, int | float) else (True, str(value))


def _fields(config: Mapping[str, Any]) -> dict[str, Any]:
    flat = comparable(config)
    test_seed = flat["seed"] if flat["test_seed"] is None else flat["test_seed"]
    if flat.get("scenario.formulation") == "equivariant":
        # It follows from the agent.
        flat["scenario.formulation"] = "structured"
    return {
        # A scenario's own seeds follow the test seed unless they are set.
        field: None if field.endswith("_seed") and value == test_seed else _cell(value)
        for field, value in flat.items()
        if field not in REPEATS
    }


def _cell(value: object) -> object:
    return json.dumps(value) if isinstance(value, list) else value


def _digests(result: Mapping[str, Any]) -> dict[str, str]:
    inputs, names = result.get("inputs", {}), {"data": "data", "source": "code"}
    return {name: inputs[key][:8] for key, name in names.items() if key in inputs}


def _grouped(runs: Sequence[Run], fields: Sequence[str]) -> dict[tuple[Any, ...], list[Run]]:
    groups: dict[tuple[Any, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault(tuple(map(run.value, fields)), []).append(run)
    return groups


def _differs(groups: Iterable[Sequence[Run]], name: str) -> bool:
    """Within any group. Where `Run.behind` has no entry, nothing is known."""
    for group in groups:
        known = [
            run for run in group if name in run.fields or name in run.behind or name in CHOICES
        ]
        if len({run.value(name) for run in known}) > 1:
            return True
    return False


def _was_chosen(runs: Sequence[Run], name: str) -> bool:
    """Whether the field varies other than by following from the choice of a scenario or agent."""
    part, _, field = name.partition(".")
    if field == "_target_" or not _differs([runs], name):
        return False
    if part not in ("scenario", "surface", "objective") or field == "focus_steps":
        causes = CHOICES[:1] if name == "samples" else TUNED_FOR
        return _differs(_grouped(runs, causes).values(), name)
    groups = _grouped(runs, [f"{part}.name", f"{part}._target_"])
    return _differs(groups.values(), name) or any(
        _usual(part, *choice).get(name) not in (None, group[0].value(name))
        for choice, group in groups.items()
        if name in group[0].fields
    )


@functools.cache
def _usual(part: str, name: str, target: str) -> dict[str, Any]:
    preset = read_preset(part, name) if name.isidentifier() else {}
    flat = comparable({part: preset | {"_target_": target}})
    return {field: _cell(value) for field, value in flat.items()}


def _disagree(runs: Sequence[Run]) -> bool:
    """Whether two runs give one method and seed different results, so that neither may be lost."""
    seen: dict[tuple[str, int, int], float] = {}
    for run in runs:
        for method, entry in run.result["methods"].items():
            # Devices round differently, which moves a solver a little.
            tolerance = 1e-5 if entry["kind"] in ("agent", "imported") else 5e-3
            for seed, mean in run.means(method).items():
                first = seen.setdefault((method, seed, run.test_seed), mean)
                if abs(first - mean) > tolerance * abs(mean):
                    return True
    return False
