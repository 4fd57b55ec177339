"""Secure transmission: steer a surface so that the users hear much and an eavesdropper little."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Discrete, Environment, Policy
from ris_jax.fields import TRACED, Count, Fraction, InputError, NonNegative, Seed, between
from ris_jax.scenarios.base import Method, Metric, Scenario, per_draw
from ris_jax.scenarios.secure import baselines, features, link, steering

Metres = Annotated[float, between(-1e6, 1e6)]
Turn = Annotated[int, between(-1024, 1024)]

PAPER_TURNS = (-3, -1, 0, 1, 3)
STRUCTURED_TURNS = (-5, -2, -1, 0, 1, 2, 5)


class Plan(NamedTuple):
    """A solution: the reflection at each step, with the layout that it was made for."""

    positions: link.Layout
    reflection: baselines.Schedule


class Secure(Scenario):
    """One surface, zero forcing to the users, and an eavesdropper. A problem is their layout."""

    usual_agent: ClassVar[str] = "ppo_cdt"
    references: ClassVar[tuple[str, ...]] = ("best_beam",)

    name: str = "secure"
    formulation: Literal["structured", "paper"] = "structured"
    """What the agent sees: named measurements, or the channel estimate and the reflection."""
    antennas: Annotated[int, between(1, 64)] = 2
    users: Annotated[int, between(1, 64)] = 2
    elements: Annotated[int, between(1, 1024)] = 32
    bs_position_m: tuple[Metres, Metres, Metres] = (0.0, 0.0, 10.0)
    surface_position_m: tuple[Metres, Metres, Metres] = (-2.0, 5.0, 5.0)
    area_m: Annotated[float, between(0, 1e6)] = 10.0
    """Side of the square, with a corner at the origin, over which receivers are uniform."""
    receiver_height_m: Metres = 1.5
    rician_factor: Annotated[float, between(0, 1e12)] = 10.0
    """Linear, and the same on every link."""
    noise: Annotated[float, between(1e-12, 1e12)] = 0.5
    """Linear. Each link has mean power 1, and so has each user's stream."""
    csi_error: Annotated[float, between(0, 1e6)] = 0.01
    """Variance of the error on each entry of the estimated effective channel."""
    secrecy_target: NonNegative = 1.0
    """A step is an outage when any user's secrecy rate is below this, in bit/s/Hz."""
    outage_penalty: NonNegative = 5.0
    episode_steps: Annotated[int, between(1, 1000)] = 20
    beam_steps: tuple[Turn, ...] | None = None
    """By how many DFT beams each action turns the surface; null takes the formulation's set."""
    best_beam_draws: Count = 128
    """Scattering draws on which `best_beam` compares the beams of a layout."""
    bandit_episodes: Count = 8192
    bandit_epsilon: Fraction = 0.5
    bandit_seed: Annotated[Seed, TRACED] = 0

    def check(self) -> None:
        if self.beam_steps is not None and len(set(self.beam_steps)) < max(len(self.beam_steps), 2):
            raise InputError(
                f"scenario.beam_steps must be two or more different steps, not {self.beam_steps}"
            )
        if self.surface_position_m == self.bs_position_m:
            raise InputError(
                "scenario.surface_position_m is the base station's, so no direction joins them"
            )

    def check_policy(self, trained_on: Mapping[str, Any]) -> None:
        if "beam_steps" not in trained_on:
            raise InputError(f"a policy from scenario={trained_on['name']} cannot steer this beam")
        old = Secure.from_fields({name: trained_on[name] for name in ("formulation", "beam_steps")})
        if old.formulation != self.formulation or old.turns != self.turns:
            raise InputError(
                f"the policy was trained with formulation={old.formulation} and beam_steps="
                f"{list(old.turns)}, and cannot serve others"
            )

    @property
    def turns(self) -> tuple[int, ...]:
        """The step of each action, in beams."""
        return self.beam_steps or (PAPER_TURNS if self.formulation == "paper" else STRUCTURED_TURNS)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (
            Metric("reward", "bit/s/Hz"),
            Metric("sum_rate", "bit/s/Hz"),
            Metric("secrecy_outage", "share of steps", higher_is_better=False),
        )

    @property
    def tuning(self) -> str:
        return f"secure_{self.formulation}"

    def sample_count(self, requested: int | None) -> int:
        return requested or 2048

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

    def draw(self, key: PRNGKeyArray) -> link.Layout:
        return link.draw_layout(self, key)

    def methods(self) -> dict[str, Method]:
        return METHODS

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

    def score(self, key: PRNGKeyArray, problem: link.Layout, solution: Plan) -> dict[str, Array]:
        # A reflection is set before its step's scattering is drawn, so scoring it on scattering
        # that no method has seen leaves the expected reward as it is.
        sight = link.line_of_sight(self, problem)

        def one_step(step: tuple[PRNGKeyArray, Array]) -> link.Outcome:
            key, reflection = step
            return link.transmit(self, link.fade(self, key, sight), reflection)

        keys = jax.random.split(key, self.episode_steps)
        steps = jax.lax.map(one_step, (keys, solution.reflection))
        return {
            "reward": steps.reward.mean(),
            "sum_rate": steps.rates.sum(1).mean(),
            "secrecy_outage": steps.outage.mean(),
        }

    def export(self, solutions: Plan) -> dict[str, np.ndarray]:
        return {name: np.asarray(part) for name, part in solutions._asdict().items()}


def _method(schedule: Callable[[Secure, PRNGKeyArray, link.Layout], baselines.Schedule]) -> Method:
    return per_draw(lambda scenario, key, layout: Plan(layout, schedule(scenario, key, layout)))


METHODS = {
    "random": _method(baselines.random_phases),
    "bandit": _method(baselines.bandit),
    "best_beam": _method(baselines.best_beam),
}
