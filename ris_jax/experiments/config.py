"""From names and overrides to a checked experiment, and from that to JSON and back.

A value comes from the first of: what the user gave, the name's YAML file, the scenario's file in
``conf/tuned``, the class's default.
"""

import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from ris_jax.agents.base import Agent
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.fields import Config, Count, InputError, Natural, Seed, between, checked, require_known
from ris_jax.presets import preset_names, read_preset
from ris_jax.scenarios.base import Scenario

type Choice = str | Mapping[str, Any] | Config | None
"""A name, fields with an optional ``name`` or ``_target_``, or a finished object."""

DEFAULT_SCENARIO = "mmwave"
TRAINING_FIELDS = ("agent", "seeds", "steps", "eval_every", "validation_samples", "preset")
GPU_ENVIRONMENTS = 4096


class Settings(Config):
    """The top-level fields."""

    seed: Seed = 0
    test_seed: Seed | None = None
    """Decides the test draws; null follows `seed`."""
    samples: Annotated[int, between(1, 10**7)] | None = None
    """Test draws; null leaves the number to the scenario."""
    methods: tuple[str, ...] | None = None
    """The baselines to run; null runs the scenario's usual ones."""
    refine: Natural = 0
    """Rounds of the solver's own step that follow the policy's design."""
    seeds: Annotated[int, between(1, 10**5)] = 1
    """Agents trained side by side, from `seed` upward."""
    steps: Count = 1_000_000
    """Environment steps for each seed."""
    eval_every: Count = 50_000
    """Environment steps between points of the learning curve."""
    validation_samples: Count = 512
    """Draws behind each point of the curve. They select the policy and are never test draws."""


class Experiment(NamedTuple):
    """Everything that decides a result."""

    scenario: Scenario
    agent: Agent | None
    settings: Settings

    @property
    def seed_numbers(self) -> np.ndarray:
        """The seeds of the agents to train."""
        return np.arange(self.settings.seeds, dtype=np.uint32) + self.settings.seed

    @property
    def test_seed(self) -> int:
        """The seed of the test draws."""
        chosen = self.settings.test_seed
        return self.settings.seed if chosen is None else chosen

    @property
    def test_key(self) -> PRNGKeyArray:
        """The key of the test draws, which all methods share."""
        return stream_key(self.test_seed, Stream.TEST)

    @property
    def sample_count(self) -> int:
        """The number of test draws."""
        return self.scenario.sample_count(self.settings.samples)

    @property
    def methods(self) -> tuple[str, ...]:
        """The baselines to run, each once."""
        chosen = self.settings.methods
        return tuple(dict.fromkeys(self.scenario.default_methods() if chosen is None else chosen))

    def to_json(self) -> dict[str, Any]:
        """Every resolved field, in the shape that `configure` takes as keywords."""
        scenario = _describe(self.scenario)
        return {
            "scenario": scenario,
            "agent": self.agent and _describe(self.agent),
            "bits": scenario.pop("bits") or "continuous",
            **self.settings.fields(),
        }


def configure(
    scenario: Choice = None, agent: Choice = None, *, learns: bool = True, **settings: Any
) -> Experiment:
    """A checked experiment. With ``learns=False`` it has no agent.

    >>> experiment = configure({"elements": 20}, "dqn", bits=2)
    >>> experiment.scenario.elements, experiment.scenario.bits, experiment.agent.name
    (20, 2, 'dqn')
    """
    scenario = build_scenario(scenario, settings.pop("bits", None))
    if not learns:
        for name in TRAINING_FIELDS:
            if {**settings, "agent": agent}.get(name):
                raise InputError(f"{name} applies only to train")
        return _checked(Experiment(scenario, None, _settings(settings)))
    chosen = _describe(agent) if isinstance(agent, Agent) else agent
    values = _with_preset("agent", chosen, scenario.usual_agent)
    scenario = scenario.for_inputs(_target(Agent, values["_target_"]).inputs)
    by_agent = read_preset("tuned", scenario.tuning)
    by_agent = read_preset("tuned", by_agent.get("_others_as_in_", "")) | by_agent
    tuned = dict(by_agent.get(values.get("name"), {}))
    defaults = tuned.pop("agent", {})
    if checked("preset", settings.pop("preset", None), Literal["gpu"] | None):
        if isinstance(agent, Agent):
            raise InputError("preset needs the agent as a name or fields, not as a finished object")
        defaults, tuned = _widened({**defaults, "_target_": values["_target_"]}, tuned)
    learner = agent if isinstance(agent, Agent) else _build(Agent, {**defaults, **values})
    experiment = Experiment(scenario, learner, _settings({**tuned, **settings}))
    return _checked(experiment._replace(scenario=scenario.held_out(experiment.test_seed)))


def build_scenario(choice: Choice = None, bits: int | str | None = None) -> Scenario:
    """The scenario that `choice` describes, with the top-level `bits` applied."""
    if not isinstance(choice, Scenario):
        choice = _build(Scenario, _with_preset("scenario", choice, DEFAULT_SCENARIO))
    if bits is None:
        return choice
    bits = checked("bits", bits, Count | Literal["continuous"])
    return choice.replace(bits=None if bits == "continuous" else bits)


def reconfigure(saved: Mapping[str, Any], scenario: Choice = None, **settings: Any) -> Experiment:
    """A saved experiment with only the given fields changed.

    Another scenario starts from its own defaults and keeps just its `Scenario.policy_fields`.
    """
    for name in TRAINING_FIELDS:
        if name in settings:
            raise InputError(f"{name} belongs to the trained run, and evaluate cannot change it")
    saved = dict(saved)
    old, agent = saved.pop("scenario"), _build(Agent, saved.pop("agent"))
    if not isinstance(scenario, Scenario):
        typed = _as_fields("scenario", scenario)
        replaces = set(typed) & set(_target(Scenario, old["_target_"]).replaced_by)
        if typed.get("name", old["name"]) == old["name"] and not replaces:
            scenario = {**old, **typed}
        else:
            typed = _with_preset("scenario", typed, old["name"])
            kept = _target(Scenario, typed["_target_"]).policy_fields
            scenario = {**{name: old[name] for name in kept if name in old}, **typed}
            saved.update(samples=None, methods=None)
    if "seed" in settings:
        # The weights are fixed, so a seed can only mean other test draws.
        settings.setdefault("test_seed", settings.pop("seed"))
    settings = {**saved, **settings}
    scenario = build_scenario(scenario, settings.pop("bits"))
    return _checked(Experiment(scenario, agent, _settings(settings)))


def _widened(agent: dict[str, Any], settings: dict[str, Any]) -> tuple[Any, Any]:
    """The same number of iterations and updates, each on as much more data as a GPU takes."""
    narrow, schedule = _build(Agent, agent), Settings.from_fields(settings)
    factor = max(GPU_ENVIRONMENTS // narrow.environments, 1)
    return (
        agent | {name: factor * getattr(narrow, name) for name in narrow.grows_with_width},
        settings | {name: factor * getattr(schedule, name) for name in ("steps", "eval_every")},
    )


def _settings(values: Mapping[str, Any]) -> Settings:
    one_method = isinstance(values.get("methods"), str)
    return Settings.from_fields(
        {**values, "methods": [values["methods"]]} if one_method else values
    )


def _checked(experiment: Experiment) -> Experiment:
    experiment = experiment._replace(scenario=experiment.scenario.seeded(experiment.test_seed))
    scenario, agent, settings = experiment
    scenario.sample_count(settings.samples)
    for name in experiment.methods:
        require_known(name, scenario.methods(), "method")
    scenario.check_methods(experiment.methods)
    if settings.refine and not scenario.refines:
        raise InputError(f"refine does not apply to scenario={scenario.name}")
    if agent:
        scenario.environment(agent.discrete)
    elif not experiment.methods:
        raise InputError("methods is empty, so there is nothing to solve")
    return experiment


def _as_fields(group: str, choice: Choice) -> dict[str, Any]:
    if isinstance(choice, Config):
        raise InputError(f"{group} cannot be a {type(choice).__name__}")
    return {"name": choice} if isinstance(choice, str) else dict(choice or {})


def _with_preset(group: str, choice: Choice, usual: str) -> dict[str, Any]:
    values = _as_fields(group, choice)
    if "_target_" in values:
        return values
    name = values.get("name", usual)
    require_known(name, preset_names(group), group)
    return {**read_preset(group, name), **values}


def _target[Chosen: Config](base: type[Chosen], path: str) -> type[Chosen]:
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{base.prefix}_target_: cannot import {path!r}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{base.prefix}_target_: {path!r} is not a {base.__name__} class")
    return found


def _build[Chosen: Config](base: type[Chosen], values: Mapping[str, Any]) -> Chosen:
    fields = dict(values)
    return _target(base, fields.pop("_target_")).from_fields(fields)


def _describe(config: Config) -> dict[str, Any]:
    return {"_target_": f"{type(config).__module__}.{type(config).__qualname__}", **config.fields()}
