"""What the downlink scenarios share: the surface, the objective, the baselines and the score."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, override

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
    NoiseDbm,
    NonNegative,
    Positive,
    PowerDbm,
    Seed,
    between,
    import_path,
    imported_class,
    require_known,
)
from ris_jax.objectives import Metric, Objective, SumRate
from ris_jax.physics import AmplitudeModel, Hardware
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.numerics import computed_once
from ris_jax.scenarios.base import Kind, Method, Part, Scenario, Trained
from ris_jax.scenarios.downlink import episodes, pilots
from ris_jax.scenarios.downlink.draws import Draw, check_draw_size, check_snr
from ris_jax.scenarios.downlink.equivariant import Equivariant
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.scenarios.downlink.methods import METHODS, ONLY_WHEN_NAMED, SUM_RATE_ONLY
from ris_jax.scenarios.downlink.paper import Paper
from ris_jax.scenarios.downlink.structured import Structured
from ris_jax.solvers import Design, Problem, Stopping
from ris_jax.solvers.estimators import check_estimable
from ris_jax.solvers.listening import Sounding
from ris_jax.solvers.matching import can_match
from ris_jax.solvers.problem import metrics_of
from ris_jax.solvers.relaxation import check_relaxable
from ris_jax.surfaces import Passive, Surface

FOCUS_STEPS, MORE_FOCUS_STEPS = 2, 4
"""The second is for where a power is free too."""
FEW_PROBES = 6
FORMULATIONS: dict[str, type[Formulation]] = {
    "structured": Structured,
    "paper": Paper,
    "equivariant": Equivariant,
}


class Downlink(Scenario[Draw, Design]):
    """A base station that serves users through surfaces. A subclass supplies `channels`."""

    references: ClassVar[tuple[str, ...]] = ("ao_multistart", "ao")
    kinds: ClassVar[Mapping[str, Kind]] = {
        "random_zf": "rule",
        "equal_shares": "rule",
        "blind": "rule",
    }
    serves_several: ClassVar[bool] = False
    """Whether the best sum rate usually has one passive surface serve several users."""
    policy_fields: ClassVar[tuple[str, ...]] = (
        "formulation",
        "beams",
        "codebook_size",
        "codebook_phases",
        "power_levels",
        "episode_steps",
        "proposals",
        "focus_steps",
        "weights",
        "efficiency",
        "amplitude",
        "amplitude_floor",
        "amplitude_exponent",
        "amplitude_shift_rad",
        "csi_error",
        "pilots",
        "block_symbols",
        "solver_rounds",
        "solver_tolerance",
        "starts",
        "surface",
        "objective",
    )

    surface: Surface = Passive()
    objective: Objective = SumRate()
    """Like `bits`, these two are top-level fields of the command and of the Python calls."""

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
    pilots: Count | None = None
    """Uplink symbols, whose answers are all that a method sees; null shows it the channels."""
    uplink_power_dbm: PowerDbm | None = 23.0
    uplink_noise_dbm: NoiseDbm | None = None
    """Null is `noise_dbm`."""
    block_symbols: Count | None = None
    """Those that pilots and data share; null charges nothing for pilots."""

    formulation: str | type = "structured"
    """A name, or a `Formulation` class or its import path. The direct agent has its own default."""
    power_spread_db: Annotated[float, between(0, 60)] = 20.0
    """The equivariant formulation trains on powers up to this far from `power_dbm`."""
    proposals: Annotated[int, between(1, 64)] = 3
    """Designs that an equivariant policy offers for each draw; the best is kept."""
    focus_steps: Annotated[int, between(0, 64)] | None = None
    """Steps that turn a policy's surface to several users at once; null leaves it to `focusing`."""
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

    @abc.abstractmethod
    def channels(self, key: PRNGKeyArray) -> AnyChannels:
        """One draw of the physical channels."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "rate" in vars(cls):
            raise InputError(
                f"{cls.__name__}.rate would be ignored: write an Objective, which solvers, rewards "
                "and scores all follow (docs/extending.md)"
            )

    @override
    def check(self) -> None:
        if self.weights is not None and len(self.weights) != self.users:
            raise InputError(
                f"scenario.weights has {len(self.weights)} values for {self.users} users"
            )
        if self.weights is not None and not any(self.weights):
            raise InputError("scenario.weights are all 0, so no design is better than another")
        check_draw_size(self.surfaces, self.elements, self.antennas, self.users)
        self.objective.check_users(self.users)
        self.surface.check_sizes(self.users, self.elements, self.bits)
        for name in sorted(set(Passive.obeys) - set(self.surface.obeys)):
            if getattr(self, name) != Downlink.defaults()[name]:
                field = name if name == "bits" else self.prefix + name
                raise InputError(f"{field} does not apply to surface={self.surface.name}")
        assert self.formulation_class
        pilots.check_fields(self.fields(), self.surface)

    @property
    def usual_agent(self) -> str:  # type: ignore[override]
        """The one that `train` takes unless it is told another."""
        return "direct" if self.pilots else "td3"

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.objective)

    @property
    @override
    def tuning(self) -> str:
        if self.pilots:
            return "pilots" if self.pilots <= FEW_PROBES * self.users else "many_pilots"
        family = self.formulation_class.family
        usual = family == "paper" or (family == "equivariant" and self._plain)
        return f"focused_{family}" if self.focusing and not usual else f"downlink_{family}"

    @property
    def hardware(self) -> Hardware:
        """What every method must design for."""
        model = AmplitudeModel(
            self.amplitude_floor, self.amplitude_exponent, self.amplitude_shift_rad
        )
        return Hardware(self.bits, self.efficiency, None if self.amplitude == "constant" else model)

    @property
    def stopping(self) -> Stopping:
        """Of the iterative solvers."""
        return Stopping(self.solver_rounds, self.solver_tolerance)

    @property
    def focusing(self) -> int:
        """`focus_steps`, or the usual number."""
        if self.focus_steps is not None:
            return self.focus_steps
        if self.surface.binds_precoder or not self.objective.full_power:
            return MORE_FOCUS_STEPS
        return 0 if self._plain and not self.serves_several else FOCUS_STEPS

    def problem(self, channels: AnyChannels) -> Problem:
        """Physical channels as the problem that solvers and agents work on."""
        self.check_form(channels)
        scaled = physics.scale_to_unit_noise(channels, self.power_dbm, self.noise_dbm)
        weights = jnp.ones(self.users) if self.weights is None else jnp.array(self.weights)
        airtime = (
            1 - self.pilots / self.block_symbols if self.pilots and self.block_symbols else 1.0
        )
        parts = self.hardware, self.surface, self.objective, self.power_dbm
        return Problem(scaled, weights, *parts, airtime=airtime)

    @property
    def gain(self) -> Array:
        """What `problem` multiplies physical channels by."""
        return physics.db_to_amplitude(jnp.asarray(self.power_dbm) - self.noise_dbm)

    @property
    def sounding(self) -> Sounding:
        """What a method is told when it has pilots in place of channels."""
        assert self.pilots
        assert self.uplink_power_dbm is not None
        g, k, m, n = self.surfaces, self.users, self.elements, self.antennas
        blank = physics.Cascade(jnp.zeros((k, n), complex), jnp.zeros((g, k, m, n), complex))
        noise_dbm = self.noise_dbm if self.uplink_noise_dbm is None else self.uplink_noise_dbm
        weaker_db = self.power_dbm - self.noise_dbm - (self.uplink_power_dbm - noise_dbm)
        noise = physics.db_to_power(jnp.asarray(weaker_db)) / k
        return Sounding(self.problem(blank), self.pilots // k, noise, self.stopping)

    def check_form(self, channels: AnyChannels) -> None:
        """Refuse a cascade if the surface needs both hops."""
        if self.surface.needs_hops and not isinstance(channels, physics.Channels):
            raise InputError(
                f"surface={self.surface.name} needs bs_ris and ris_user apart, and a cascaded "
                "channel has only their product"
            )

    def deployed(self, draw: Draw, design: Design) -> Design:
        """A design made on an estimate, held to the limits that depend on the true channel."""
        if draw.estimate is None or not self.surface.binds_precoder:
            return design
        return design._replace(reflection=self.problem(draw.true).project(*design))

    @override
    def prepared(self, seed: int, inputs: Inputs | None = None, trains: bool = False) -> Self:
        changes: dict[str, Any] = {}
        if self.fixed_channel and self.channel_seed is None:
            changes["channel_seed"] = seed
        if self.pilots:
            if inputs == "vector":
                raise InputError("scenario.pilots needs a policy with memory: use agent=direct")
        elif inputs == "nodes" and self.formulation == "structured":
            changes["formulation"] = "equivariant"
        elif inputs not in (None, self.formulation_class.inputs):
            raise InputError(f"this agent cannot act in scenario.formulation={self._form_name}")
        # A policy keeps the steps that it learned with, wherever it is scored later.
        return (self.replace(**changes) if changes else self).carrying(focus_steps=self.focusing)

    @override
    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        """On a fixed channel, test draws differ in the random phases that methods start from."""
        if self.fixed_channel:
            return (part == "test" and requested) or 1
        return super().draw_count(requested, part)

    @override
    def draw(self, key: PRNGKeyArray) -> Draw:
        if self.fixed_channel:
            key = jax.random.key(0 if self.channel_seed is None else self.channel_seed)
        channel_key, error_key = jax.random.split(key)
        return computed_once(self.observed(error_key, self.channels(channel_key)))

    def observed(self, key: PRNGKeyArray, true: AnyChannels) -> Draw:
        """These channels with their estimate."""
        exact = self.csi_error == 0
        return Draw(true, None if exact else physics.estimate_channels(key, true, self.csi_error))

    @override
    def problems(self, key: PRNGKeyArray, indices: np.ndarray, part: Part = "test") -> Draw:
        draws = super().problems(key, indices, part)
        check_snr(draws.true, self.surface, self.power_dbm, self.noise_dbm)
        return draws

    @property
    def formulation_class(self) -> type[Formulation]:
        """What `formulation` names."""
        if isinstance(self.formulation, type) and issubclass(self.formulation, Formulation):
            return self.formulation
        if "." in (name := self._form_name):
            return imported_class("scenario.formulation", name, Formulation)  # type: ignore[type-abstract]
        require_known(name, FORMULATIONS, "scenario.formulation")
        return FORMULATIONS[name]

    @property
    def fixed_by_policy(self) -> tuple[str, ...]:
        """The fields that a trained policy cannot change."""
        return pilots.FIXED_BY_POLICY if self.pilots else self.formulation_class.fixed_by_policy

    def formulated(self, discrete: bool) -> Formulation:
        """The formulation, with the values that it needs."""
        return self.formulated_as(self.formulation_class, discrete)

    def formulated_as[Form](self, kind: type[Form], discrete: bool) -> Form:
        """Likewise for any class of formulation."""
        levels = 0 if self.objective.full_power else 1 + self.surface.binds_precoder
        values = self.fields() | {
            "discrete": discrete,
            "levels": levels,
            "focus_steps": self.focusing,
        }
        needed = dataclasses.fields(kind)  # type: ignore[arg-type]
        return kind(**{one.name: values[one.name] for one in needed if one.name in values})

    @override
    def environment(self, discrete: bool) -> Environment:
        if self.pilots:
            return pilots.environment(self)
        return episodes.environment(self.formulated(discrete))

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Draw) -> Design:
        if self.pilots:
            return pilots.follow(self, policy(key, pilots.briefing(self)), key, problem)
        known = self.problem(problem.known)
        design = episodes.follow(self.formulated(discrete), policy, key, known)
        return self.deployed(problem, design)

    @override
    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        now = self.fields() | {"formulation": self._form_name}
        if bool(before := trained.fields.get("pilots")) != bool(self.pilots):
            raise InputError(
                f"the policy was trained on {'pilots' if before else 'channels'} and cannot serve "
                f"scenario.pilots={self.pilots or 'null'}"
            )
        for name in ("formulation", *self.fixed_by_policy):
            if trained.fields.get(name, now[name]) != now[name]:
                raise InputError(
                    f"the policy was trained with {name}={trained.fields[name]} and cannot serve "
                    f"{name}={now[name]}"
                )
        return self, [
            f"the policy was trained for {part}={trained.fields[part]['name']}"
            for part in ("surface", "objective")
            if part in trained.fields
            and trained.fields[part]["_target_"] != import_path(type(now[part]))
        ]

    @override
    def methods(self) -> dict[str, Method]:
        return {**(self.listeners() if self.pilots else {}), **METHODS}

    def listeners(self) -> dict[str, Method]:
        """The baselines that need no more than pilots."""
        return dict(pilots.LISTENERS)

    @override
    def kind_of(self, method: str) -> Kind:
        return "reference" if self.pilots and method in METHODS else super().kind_of(method)

    @override
    def chosen_methods(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        sum_rate = can_match(self.surface, self.objective)
        if not self.pilots and (named := set(names or ()) & set(self.listeners())):
            raise InputError(f"methods: {min(named)} needs scenario.pilots")
        if names is None and self.pilots:
            names = (*self.listeners(), "ao_multistart")
        if self.pilots and names and (set(self.listeners()) - {"blind"}) & set(names):
            check_estimable(
                self.surfaces * self.elements, self.pilots // self.users * self.antennas
            )
        if names is None:
            left_out = (*ONLY_WHEN_NAMED, *(("random_best",) if sum_rate else SUM_RATE_ONLY))
            left_out += ("equal_shares",) * (not self.focusing)
            return tuple(name for name in self.methods() if name not in left_out)
        for name in super().chosen_methods(names):
            if name in SUM_RATE_ONLY and not sum_rate:
                raise InputError(
                    f"methods: {name} is for the plain sum rate, on a surface whose limits do not "
                    f"bind the precoder; with objective={self.objective.name} and surface="
                    f"{self.surface.name} use random_best or ao"
                )
        if "sdr" in names:
            if type(self.surface) is not Passive:
                raise InputError(f"methods: sdr is for surface=passive, not {self.surface.name}")
            check_relaxable(self.surfaces * self.elements)
        if "exhaustive" in names:
            self.formulated_as(Structured, True).check_exhaustive()
        return names

    def refine(self, draw: Draw, design: Design, rounds: int) -> Design:
        """`design` after some rounds of `ao`'s step."""
        return self.deployed(draw, solvers.refine(self.problem(draw.known), design, rounds))

    @override
    def score(self, key: PRNGKeyArray, problem: Draw, solution: Design) -> dict[str, Array]:
        return self.problem(problem.true).score(solution)

    @override
    def record(self, count: int) -> dict[str, Any]:
        first = jax.device_get(self.problems(jax.random.key(0), np.zeros(1, int)).true)
        return {"links": [name for name, link in first._asdict().items() if link.any()]}

    @override
    def export(self, solutions: Design) -> dict[str, np.ndarray]:
        precoder = np.asarray(solutions.precoder) * self.root_watt
        return {"precoder": precoder, **self.surface.arrays(np.asarray(solutions.reflection))}

    @property
    def root_watt(self) -> float:
        """What turns a precoder for `problem` into a physical one."""
        return 10 ** ((self.power_dbm - 30) / 20)

    @property
    def _plain(self) -> bool:
        return type(self.surface) is Passive and type(self.objective) is SumRate

    @property
    def _form_name(self) -> str:
        chosen = self.formulation
        return chosen if isinstance(chosen, str) else import_path(chosen)
