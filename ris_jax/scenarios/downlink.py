"""What the weighted sum-rate scenarios share: hardware, solvers, formulations and the score."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax import physics, solvers
from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import (
    STATIC,
    TRACED,
    Count,
    Fraction,
    InputError,
    Natural,
    NonNegative,
    Positive,
    Seed,
    between,
)
from ris_jax.physics import AmplitudeModel, Channels, Hardware
from ris_jax.physics.numerics import computed_once
from ris_jax.scenarios import equivariant, paper, structured
from ris_jax.scenarios.base import Method, Metric, Scenario, per_draw_until_converged
from ris_jax.solvers import Design, Problem, Stopping

MAX_ENTRIES = 2**24
"""Channel coefficients in one draw; the default mmWave draw has 2,960."""
MAX_USERS = 1024
PowerDbm = Annotated[float, between(-150, 150)]
NoiseDbm = Annotated[float, between(-600, 600)]
"""Wide, because a file's channels may be in any unit."""


class Draw(NamedTuple):
    """Physical channels, and the estimate that methods see; None when it is exact."""

    true: Channels
    estimate: Channels | None


def check_draw_size(surfaces: int, elements: int, antennas: int, users: int) -> None:
    """Refuse sizes past the limits."""
    entries = surfaces * elements * (antennas + users) + antennas * users
    if entries > MAX_ENTRIES or users > MAX_USERS:
        raise InputError(
            f"surfaces={surfaces}, elements={elements}, antennas={antennas} and users={users} are "
            f"past the limits of {MAX_ENTRIES:,} channel coefficients a draw and {MAX_USERS} users"
        )


class Downlink(Scenario):
    """A base station that serves users through surfaces. A subclass supplies `channels`."""

    usual_agent: ClassVar[str] = "td3"
    references: ClassVar[tuple[str, ...]] = ("ao_multistart", "ao")
    refines: ClassVar[tuple[str, ...]] = ("matched",)
    policy_fields: ClassVar[tuple[str, ...]] = (
        "formulation",
        "beams",
        "codebook_size",
        "codebook_phases",
        "power_levels",
        "episode_steps",
        "proposals",
        "weights",
        "efficiency",
        "amplitude",
        "amplitude_floor",
        "amplitude_exponent",
        "amplitude_shift_rad",
        "csi_error",
        "solver_rounds",
        "solver_tolerance",
        "starts",
    )

    antennas: Count = 4
    users: Count = 4
    surfaces: Count = 1
    elements: Count = 100
    """Elements of each surface."""
    power_dbm: PowerDbm = 30.0
    noise_dbm: NoiseDbm = -85.0
    weights: tuple[NonNegative, ...] | None = None
    """Each user's weight in the sum rate; null weighs all by 1."""

    efficiency: Annotated[float, between(1e-6, 1)] = 1.0
    amplitude: Literal["constant", "phase_dependent"] = "constant"
    amplitude_floor: Fraction = 0.2
    amplitude_exponent: Positive = 1.6
    amplitude_shift_rad: float = 0.43 * math.pi
    csi_error: Annotated[NonNegative, STATIC] = 0.0
    """Variance of the estimate's error, relative to each link's mean power."""

    formulation: Literal["structured", "paper", "equivariant"] = "structured"
    """The direct agent turns "structured" into "equivariant"."""
    power_spread_db: Annotated[float, between(0, 60)] = 20.0
    """The equivariant formulation trains on powers up to this far from `power_dbm`."""
    proposals: Annotated[int, between(1, 64)] = 3
    """Designs that an equivariant policy offers for each draw; the best is kept."""
    fixed_channel: bool = False
    """Train and score on one draw."""
    channel_seed: Annotated[Seed, TRACED] | None = None
    """Decides that draw; null follows the seed of the test draws."""
    episode_steps: Count = 20
    """Steps on one channel in the paper's formulation."""
    beams: Literal["mmse", "codebook"] = "mmse"
    """Where the structured formulation's discrete agents get their beams."""
    codebook_size: Count = 32
    codebook_phases: Count = 16
    power_levels: Annotated[int, between(2, 1024)] = 5

    solver_rounds: Natural = 300
    solver_tolerance: NonNegative = 1e-4
    starts: Count = 32
    """Random starts of ``ao_multistart``."""

    def channels(self, key: PRNGKeyArray) -> Channels:
        """One draw of the physical channels."""
        raise NotImplementedError

    def check(self) -> None:
        if self.weights is not None and len(self.weights) != self.users:
            raise InputError(
                f"scenario.weights has {len(self.weights)} values for {self.users} users"
            )
        if self.weights is not None and not any(self.weights):
            raise InputError("scenario.weights are all 0, so no design is better than another")
        check_draw_size(self.surfaces, self.elements, self.antennas, self.users)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (Metric("weighted_sum_rate", "bit/s/Hz"),)

    @property
    def tuning(self) -> str:
        return f"downlink_{self.formulation}"

    @property
    def hardware(self) -> Hardware:
        """The surface that every method must design for."""
        model = AmplitudeModel(
            self.amplitude_floor, self.amplitude_exponent, self.amplitude_shift_rad
        )
        return Hardware(self.bits, self.efficiency, None if self.amplitude == "constant" else model)

    def problem(self, channels: Channels) -> Problem:
        """Physical channels as the problem that solvers and agents work on."""
        scaled = physics.scale_to_unit_noise(channels, self.power_dbm, self.noise_dbm)
        weights = jnp.ones(self.users) if self.weights is None else jnp.array(self.weights)
        return Problem(scaled, weights, self.hardware)

    def known(self, draw: Draw) -> Problem:
        """The problem as a method sees it."""
        return self.problem(draw.true if draw.estimate is None else draw.estimate)

    def rate(self, draw: Draw, design: Design) -> Array:
        """The weighted sum rate on the true channels: every reward and every score."""
        return self.problem(draw.true).rate(design)

    def seeded(self, seed: int) -> Self:
        unset = self.fixed_channel and self.channel_seed is None
        return self.replace(channel_seed=seed) if unset else self

    def for_inputs(self, inputs: Inputs) -> Self:
        if self.formulation == ("paper" if inputs == "grid" else "equivariant"):
            raise InputError(f"this agent cannot act in scenario.formulation={self.formulation}")
        return self.replace(formulation="equivariant") if inputs == "grid" else self

    def sample_count(self, requested: int | None) -> int:
        """On a fixed channel, samples differ in the random phases that methods start from."""
        return requested or (1 if self.fixed_channel else super().sample_count(None))

    def validation_count(self, requested: int) -> int:
        return 1 if self.fixed_channel else super().validation_count(requested)

    def draw(self, key: PRNGKeyArray) -> Draw:
        if self.fixed_channel:
            key = jax.random.key(0 if self.channel_seed is None else self.channel_seed)
        channel_key, error_key = jax.random.split(key)
        return computed_once(self.observed(error_key, self.channels(channel_key)))

    def observed(self, key: PRNGKeyArray, true: Channels) -> Draw:
        """These channels with their estimate."""
        exact = self.csi_error == 0
        return Draw(true, None if exact else physics.estimate_channels(key, true, self.csi_error))

    def environment(self, discrete: bool) -> Environment:
        return FORMULATIONS[self.formulation].environment(self, discrete)

    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Draw) -> Design:
        return FORMULATIONS[self.formulation].follow(self, discrete, policy, key, problem)

    def check_policy(self, trained_on: Mapping[str, Any]) -> None:
        for name in ("formulation", *FORMULATIONS[self.formulation].FIXED_BY_POLICY):
            if name in trained_on and trained_on[name] != getattr(self, name):
                raise InputError(
                    f"the policy was trained with {name}={trained_on[name]} and cannot serve "
                    f"{name}={getattr(self, name)}"
                )

    def methods(self) -> dict[str, Method]:
        return METHODS

    def default_methods(self) -> tuple[str, ...]:
        return tuple(name for name in METHODS if name != "exhaustive")

    def check_methods(self, names: tuple[str, ...]) -> None:
        if "exhaustive" in names:
            structured.check_exhaustive(self)

    def refine(self, problem: Draw, solution: Design, rounds: int) -> Design:
        return solvers.refine(self.known(problem), solution, rounds)

    def score(self, key: PRNGKeyArray, problem: Draw, solution: Design) -> dict[str, Array]:
        return {"weighted_sum_rate": self.rate(problem, solution)}

    def export_problems(self, problems: Draw) -> dict[str, Any]:
        return problems.true._asdict()

    def export(self, solutions: Design) -> dict[str, np.ndarray]:
        root_watt = 10 ** ((self.power_dbm - 30) / 20)
        return {
            "precoder": np.asarray(solutions.precoder) * root_watt,
            "reflection": np.asarray(solutions.reflection),
        }


def _solver(solve: Callable[[Downlink, PRNGKeyArray, Problem, Stopping], Design]) -> Method:
    def design(scenario: Downlink, key: PRNGKeyArray, draw: Draw) -> Design:
        stopping = Stopping(scenario.solver_rounds, scenario.solver_tolerance)
        return solve(scenario, key, scenario.known(draw), stopping)

    return per_draw_until_converged(design)


FORMULATIONS: dict[str, Any] = {
    "structured": structured,
    "paper": paper,
    "equivariant": equivariant,
}

METHODS = {
    "no_ris": _solver(lambda _, key, problem, stop: solvers.no_ris(problem, stop)),
    "random_zf": _solver(lambda _, key, problem, stop: solvers.random_zf(key, problem)),
    "random_wmmse": _solver(lambda _, key, problem, stop: solvers.random_wmmse(key, problem, stop)),
    "matched": _solver(lambda _, key, problem, stop: solvers.matched(problem, stop)),
    "ao": _solver(lambda _, key, problem, stop: solvers.ao(key, problem, stop)),
    "ao_multistart": _solver(
        lambda scenario, key, problem, stop: solvers.ao_multistart(
            key, problem, stop, scenario.starts
        )
    ),
    "exhaustive": _solver(
        lambda scenario, key, problem, _: structured.exhaustive(scenario, problem)
    ),
}
