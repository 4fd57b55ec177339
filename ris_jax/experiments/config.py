"""From names and overrides to a checked experiment.

A value comes from the first of: what the user gave, the name's YAML file, the scenario's file in
``conf/tuned``, the class's default.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import jax

from ris_jax.agents.base import Agent
from ris_jax.experiments.experiment import Experiment, Settings
from ris_jax.experiments.memory import tree_bytes
from ris_jax.fields import Config, Count, InputError, checked, imported_class, require_known
from ris_jax.objectives import Objective
from ris_jax.presets import preset_names, read_preset
from ris_jax.scenarios.base import Scenario
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.downlink.pilots import check_informed
from ris_jax.surfaces import Surface

type Choice = str | Mapping[str, Any] | Config | None
"""A name or an import path, fields with an optional ``name`` or ``_target_``, or an object."""

BASES: dict[str, type[Config]] = {
    "scenario": Scenario,
    "agent": Agent,
    "surface": Surface,
    "objective": Objective,
}
USUAL = {"scenario": "mmwave", "surface": "passive", "objective": "sum_rate"}
SCENARIO_KEYWORDS = ("bits", "surface", "objective")
"""Top-level fields that the scenario holds."""
TRAINING_FIELDS = ("agent", "seeds", "steps", "eval_every", "validation_samples", "preset")
GPU_ENVIRONMENTS = 4096
GPU_REPLAY_BYTES, GPU_REPLAY_STEPS = 128 << 20, 20
"""A widened replay stops at so many bytes a seed, once it holds so many steps of each episode."""


def configure(
    scenario: Choice = None, agent: Choice = None, *, learns: bool = True, **settings: Any
) -> Experiment:
    """A checked experiment. With ``learns=False`` it has no agent.

    >>> experiment = configure({"elements": 20}, "dqn", bits=2)
    >>> experiment.scenario.elements, experiment.scenario.bits, experiment.agent.name
    (20, 2, 'dqn')
    """
    built = build_scenario(scenario, *(settings.pop(name, None) for name in SCENARIO_KEYWORDS))
    if not learns:
        for name in TRAINING_FIELDS:
            if {**settings, "agent": agent}.get(name):
                raise InputError(f"{name} applies only to train")
        return prepared(built, None, settings)
    kind, given = class_and_fields("agent", agent, built.usual_agent)
    tuned = _tuned(learned_on := built.prepared(0, kind.inputs), kind, given.get("name"))
    defaults = tuned.pop("agent", {})
    if checked("preset", settings.pop("preset", None), Literal["gpu"] | None):
        defaults, tuned = _widened(kind, defaults, tuned)
        if "replay_size" in defaults:
            room = _replay_room(learned_on, kind.from_fields(defaults | given))
            defaults["replay_size"] = min(defaults["replay_size"], room)
    return prepared(built, kind.from_fields(defaults | given), tuned | settings, trains=True)


def build_scenario(
    choice: Choice = None,
    bits: int | str | None = None,
    surface: Choice = None,
    objective: Choice = None,
) -> Scenario:
    """The scenario that `choice` describes, with the top-level fields that it holds."""
    if isinstance(choice, Scenario):
        scenario, inside = choice, {}
    else:
        kind, fields = class_and_fields("scenario", choice)
        inside = {part: fields.pop(part) for part in SCENARIO_KEYWORDS[1:] if part in fields}
        scenario = kind.from_fields(fields)
    changes: dict[str, Any] = {}
    for part, chosen in (("surface", surface), ("objective", objective)):
        # The user's own file of the usual name counts although nobody names it.
        as_usual = (
            scenario.fields().get(part) == Downlink.defaults()[part] and scenario is not choice
        )
        for one in filter(None, (USUAL[part] if as_usual else None, inside.get(part), chosen)):
            if not isinstance(scenario, Downlink):
                raise InputError(f"{part} does not apply to scenario={scenario.name}")
            changes[part] = _changed(part, changes.get(part, getattr(scenario, part)), one)
    if bits is not None:
        bits = checked("bits", bits, Count | Literal["continuous"])
        changes["bits"] = None if bits == "continuous" else bits
    return scenario.replace(**changes) if changes else scenario


def prepared(
    scenario: Scenario, agent: Agent | None, values: Mapping[str, Any], trains: bool = False
) -> Experiment:
    """The experiment with these settings, once it is sure that its parts go together."""
    values = dict(values)
    if isinstance(methods := values.get("methods"), str) or callable(methods):
        values["methods"] = [methods]
    settings = Settings.from_fields(values)
    if settings.designs:
        settings = settings.replace(designs=str(Path(settings.designs).expanduser().resolve()))
    seed = Experiment(scenario, agent, settings).test_seed
    scenario = scenario.prepared(seed, agent.inputs if agent else None, trains)
    experiment = Experiment(scenario, agent, settings)
    scenario.draw_count(settings.samples)
    baselines, own = experiment.baselines, experiment.own_solvers
    extras = {"refine": settings.refine, "designs": settings.designs, "a solver of your own": own}
    for name in filter(extras.get, () if isinstance(scenario, Downlink) else extras):
        raise InputError(f"{name} does not apply to scenario={scenario.name}")
    if isinstance(scenario, Downlink):
        check_informed(bool(scenario.pilots), own)
        if scenario.frames and settings.designs:
            raise InputError("designs does not go with scenario.frames: name a solver in methods")
        if scenario.pilots and settings.refine and agent and agent.inputs == "vector":
            raise InputError(f"refine needs an estimate of the channels, and {agent.name} has none")
    for name in set(own) & {*baselines, *(agent.policies() if agent else ())}:
        raise InputError(f"methods: two methods are named {name}")
    if agent:
        scenario.environment(agent.discrete)
    elif not (baselines or own or settings.designs):
        raise InputError("methods is empty, so there is nothing to solve")
    return experiment


def as_fields(part: str, choice: Choice) -> dict[str, Any]:
    """A choice that is not an object, as fields."""
    if isinstance(choice, str):
        return {"_target_" if "." in choice else "name": choice}
    if choice is not None and not isinstance(choice, Mapping):
        raise InputError(
            f"{part} must be a name, fields or a {BASES[part].__name__}, not {choice!r}"
        )
    return dict(choice or {})


def class_and_fields(part: str, choice: Choice, usual: str = "") -> tuple[Any, dict[str, Any]]:
    """The class that `choice` picks, and the fields that it gives, with those of its YAML file."""
    if isinstance(choice, BASES[part]):
        return type(choice), choice.given_fields()
    fields = as_fields(part, choice)
    if "_target_" not in fields:
        name = fields.get("name", usual or USUAL[part])
        require_known(name, preset_names(part), part)
        fields = read_preset(part, name) | fields
    fields = {name: value for name, value in fields.items() if value is not dataclasses.MISSING}
    if not isinstance(target := fields.pop("_target_", None), str):
        raise InputError(f"{part}/{fields.get('name')}.yaml needs _target_, the path of its class")
    return imported_class(f"{part}._target_", target, BASES[part]), fields


def _changed(part: str, old: Config, choice: Choice) -> Config:
    """Fields alone change the surface or objective at hand; a name picks another."""
    if isinstance(choice, BASES[part]):
        return choice
    if not {"name", "_target_"} & set(fields := as_fields(part, choice)):
        return old.replace(**fields)
    kind, given = class_and_fields(part, fields)
    return old.replace(**given) if type(old) is kind else kind.from_fields(given)


def _tuned(scenario: Scenario, kind: type[Agent], name: str | None) -> dict[str, Any]:
    """The settings tuned for this agent's name, or else for the class that it extends."""
    by_agent, other = dict[str, Any](), scenario.tuning
    for _ in preset_names("tuned"):
        own = read_preset("tuned", other)
        by_agent, other = own | by_agent, own.get("_others_as_in_", "")
        if not other:
            break
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("ris_jax."))
    names = (name or kind.defaults().get("name"), ours.defaults().get("name"))
    tuned = dict(next((by_agent[one] for one in names if one in by_agent), {}))
    if names[0] == names[1] or names[0] not in by_agent:
        # A default that a subclass writes down is the user's choice.
        chosen = {
            field for base in kind.__mro__[: kind.__mro__.index(ours)] for field in vars(base)
        }
        tuned["agent"] = {k: v for k, v in tuned.get("agent", {}).items() if k not in chosen}
    return tuned


def _replay_room(scenario: Scenario, agent: Agent) -> int:
    env = scenario.environment(agent.discrete)
    _, seen = jax.eval_shape(lambda: env.reset(jax.random.key(0), scenario))
    step_bytes = tree_bytes(seen) * (1 if env.one_step else 2)
    return max(GPU_REPLAY_BYTES // step_bytes, GPU_REPLAY_STEPS * agent.environments)


def _widened(
    kind: type[Agent], agent: dict[str, Any], settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The same number of iterations and updates, each on as much more data as a GPU takes."""
    narrow, schedule = {**kind.defaults(), **agent}, Settings.from_fields(settings)
    factor = max(GPU_ENVIRONMENTS // narrow["environments"], 1)
    return (
        agent | {name: factor * narrow[name] for name in kind.grows_with_width},
        settings | {name: factor * getattr(schedule, name) for name in ("steps", "eval_every")},
    )
