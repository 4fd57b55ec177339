"""Secure transmission: steer a surface so that the users hear much and an eavesdropper little."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Discrete, Environment, Observation, Policy
from ris_jax.fields import InputError
from ris_jax.physics import Channels, Hardware
from ris_jax.scenarios.base import (
    Kind,
    Method,
    Metric,
    Part,
    Scenario,
    Trained,
    WithPrior,
    per_draw,
)
from ris_jax.scenarios.secure import baselines, features, link, search, steering
from ris_jax.scenarios.secure.cell import Cell
from ris_jax.solvers.problem import LIMIT_TOLERANCE


class Plan(NamedTuple):
    """A solution: the reflection at each step, with the layout that it was made for."""

    positions: link.Layout
    reflection: baselines.Schedule


class Secure(Cell, Scenario[link.Layout, Plan]):
    """One surface, zero forcing to the users, and an eavesdropper. A problem is their layout."""

    usual_agent: ClassVar[str] = "ppo_cdt"
    references: ClassVar[tuple[str, ...]] = ("best_beam",)
    kinds: ClassVar[Mapping[str, Kind]] = {
        "random": "rule",
        "search": "rule",
        "best_beam": "reference",
    }

    @override
    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        trained_on = trained.fields
        if "beam_steps" not in trained_on:
            raise InputError(f"a policy from scenario={trained_on['name']} cannot steer this beam")
        old = Secure.from_fields({name: trained_on[name] for name in ("formulation", "beam_steps")})
        if old.formulation != self.formulation or old.turns != self.turns:
            raise InputError(
                f"the policy was trained with formulation={old.formulation} and beam_steps="
                f"{list(old.turns)}, and cannot serve others"
            )
        return self, []

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return (
            Metric("reward", "bit/s/Hz"),
            Metric("sum_rate", "bit/s/Hz"),
            Metric("secrecy_outage", "share of steps", higher_is_better=False),
        )

    @property
    @override
    def tuning(self) -> str:
        return f"secure_{self.formulation}"

    @override
    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        return requested or 2048

    @override
    def environment(self, discrete: bool) -> Environment:
        if not discrete:
            raise InputError(
                f"scenario={self.name} has discrete actions only, the turns of its beam; "
                "choose an agent that takes them, such as agent=ppo_cdt or agent=ppo"
            )
        return Environment(
            steering.reset,
            steering.step,
            Discrete((len(self.turns),)),
            feature_names=features.names(self),
            action_names=tuple(f"turn {turn:+d}" if turn else "stay" for turn in self.turns),
        )

    @override
    def draw(self, key: PRNGKeyArray) -> link.Layout:
        return link.draw_layout(self, key)

    @override
    def methods(self) -> dict[str, Method]:
        return METHODS

    @override
    def follow(
        self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: link.Layout
    ) -> Plan:
        def one_step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Array]:
            state, observation = carry
            policy_key, step_key = jax.random.split(key)
            state, timestep = steering.step(step_key, state, policy(policy_key, observation), self)
            return (state, timestep.observation), link.beam_reflection(self, state.beam)

        keys = jax.random.split(key, 1 + self.episode_steps)
        start = steering.begin(keys[0], problem, self)
        return Plan(problem, jax.lax.scan(one_step, start, keys[1:])[1])

    @override
    def score(self, key: PRNGKeyArray, problem: link.Layout, solution: Plan) -> dict[str, Array]:
        # A reflection is set before its step's scattering is drawn, so scoring it on scattering
        # that no method has seen leaves the expected reward as it is.
        sight = link.line_of_sight(self, problem)

        def one_step(step: tuple[PRNGKeyArray, Array]) -> link.Outcome:
            key, reflection = step
            return link.transmit(self, link.fade(self, key, sight), reflection)

        keys = jax.random.split(key, self.episode_steps)
        steps = jax.lax.map(one_step, (keys, solution.reflection))
        excess = jnp.abs(solution.reflection).max() - 1
        off_grid = Hardware(self.bits).phase_error(solution.reflection)
        legal = jnp.maximum(excess, off_grid) <= LIMIT_TOLERANCE
        legal &= jnp.isfinite(solution.reflection).all()
        return {
            "reward": jnp.where(legal, steps.reward.mean(), -self.outage_penalty),
            "sum_rate": jnp.where(legal, steps.rates.sum(1).mean(), 0),
            "secrecy_outage": jnp.where(legal, steps.outage.mean(), 1),
            "violations": ~legal,
        }

    @override
    def record(self, count: int) -> dict[str, Any]:
        return {"links": list(Channels._fields)}

    @override
    def export(self, solutions: Plan) -> dict[str, np.ndarray]:
        return {name: np.asarray(part) for name, part in solutions._asdict().items()}


def _method(schedule: Callable[[Secure, PRNGKeyArray, link.Layout], baselines.Schedule]) -> Method:
    def design(scenario: Secure, key: PRNGKeyArray, layout: link.Layout) -> Plan:
        return Plan(layout, schedule(scenario, key, layout))

    return per_draw(design)


def _search(
    _: None, settings: Mapping[str, Array], scenario: Secure, keys: Array, layouts: Array
) -> Plan:
    """In the paper's formulation it keeps that one's turns, and reads the named features."""
    named = scenario.carrying(formulation="structured", beam_steps=scenario.turns)

    def policy(key: PRNGKeyArray, seen: Observation) -> Array:
        return search.choose_turn(named, settings, features.Features(*seen.features))[None]

    return jax.vmap(functools.partial(named.follow, True, policy))(keys, layouts)


METHODS: dict[str, Method] = {
    "random": _method(baselines.random_phases),
    "search": WithPrior(lambda scenario, key: None, _search, search.OPTIONS, draws=1024),
    "bandit": _method(baselines.bandit),
    "best_beam": _method(baselines.best_beam),
}
