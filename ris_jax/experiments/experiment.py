"""Everything that decides a result, and its form as JSON."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from ris_jax.agents.base import Agent
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.fields import Config, Count, InputError, Natural, Seed, between, import_path, imported
from ris_jax.scenarios.base import Scenario

PARTS = ("scenario", "agent", "surface", "objective")
"""The parts of a config that are classes."""


class Settings(Config):
    """The top-level fields."""

    seed: Seed = 0
    test_seed: Seed | None = None
    """Decides the test draws; null follows `seed`."""
    samples: Annotated[int, between(1, 10**7)] | None = None
    """Test draws; null leaves the number to the scenario."""
    methods: tuple[str | Callable, ...] | None = None
    """The baselines to run, and the user's own solvers; null runs the scenario's usual ones."""
    designs: str | None = None
    """A file of designs from elsewhere, to score beside them."""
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
    def prior_key(self) -> PRNGKeyArray:
        """The key of the training draws whose statistics a baseline may learn."""
        return stream_key(self.test_seed, Stream.PRIORS)

    @property
    def sample_count(self) -> int:
        """The number of test draws."""
        return self.scenario.draw_count(self.settings.samples)

    @property
    def baselines(self) -> tuple[str, ...]:
        """The scenario's own methods that are to run, each once."""
        chosen = self.settings.methods
        names = chosen and tuple(dict.fromkeys(str(one) for one in chosen if not self._own(one)))
        return self.scenario.chosen_methods(names)  # pyrefly: ignore[bad-argument-type]

    @property
    def own_solvers(self) -> dict[str, Callable]:
        """The user's, by their names in the results."""
        found: dict[str, Callable] = {}
        for one in filter(self._own, self.settings.methods or ()):
            solver = imported("methods", one) if isinstance(one, str) else one
            name = getattr(solver, "__name__", "")
            if not callable(solver) or not name.isidentifier():
                raise InputError(f"methods: {one!r} must be a function with a name of its own")
            if found.setdefault(name, solver) is not solver:
                raise InputError(f"methods: two solvers are named {name}")
        return found

    def to_json(self) -> dict[str, Any]:
        """Every resolved field, in the shape that `configure` takes as keywords."""
        scenario = describe(self.scenario)
        nested = {part: scenario.pop(part) for part in PARTS if part in scenario}
        return {
            "scenario": scenario,
            "agent": self.agent and describe(self.agent),
            **nested,
            "bits": scenario.pop("bits") or "continuous",
            **{name: _plain(value) for name, value in self.settings.fields().items()},
        }

    def _own(self, method: str | Callable) -> bool:
        return callable(method) or ("." in method and method not in self.scenario.methods())


def describe(config: Config) -> dict[str, Any]:
    """Its class and its fields."""
    fields = {name: _plain(value) for name, value in config.fields().items()}
    return {"_target_": import_path(type(config)), **fields}


def _plain(value: object) -> object:
    if isinstance(value, Config):
        return describe(value)
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return import_path(value) if callable(value) else value
