"""A downlink's fields and channel model, and the problems that follow from them."""

import abc
import dataclasses
import math
from typing import Annotated, Any, ClassVar, Literal, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax import physics
from ris_jax.fields import (
    STATIC,
    TRACED,
    Config,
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
from ris_jax.objectives import Objective, SumRate
from ris_jax.physics import AmplitudeModel, Hardware
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.numerics import computed_once
from ris_jax.scenarios.downlink.draws import Draw, check_draw_size
from ris_jax.scenarios.downlink.equivariant import Equivariant
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.scenarios.downlink.paper import Paper
from ris_jax.scenarios.downlink.structured import Structured
from ris_jax.scenarios.geometry import grid_columns
from ris_jax.solvers import Design, Problem, Stopping
from ris_jax.solvers.focusing import FOCUS_STEPS, MORE_FOCUS_STEPS
from ris_jax.solvers.listening import Sounding
from ris_jax.surfaces import Passive, Surface

FORMULATIONS: dict[str, type[Formulation]] = {
    "structured": Structured,
    "paper": Paper,
    "equivariant": Equivariant,
}


class Cell(Config):
    """A base station that serves users through surfaces."""

    serves_several: ClassVar[bool] = False
    """Whether the best sum rate usually has one passive surface serve several users."""

    name: str
    bits: Count | None = None
    surface: Surface = Passive()
    objective: Objective = SumRate()
    """Like `bits`, these two are top-level fields of the command and of the Python calls."""

    antennas: Count = 4
    users: Count = 4
    surfaces: Count = 1
    elements: Count = 100
    """Elements of each surface."""
    columns: Count | None = None
    """Columns of each surface; null takes the largest divisor of `elements` up to 10."""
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

    frames: Annotated[int, between(1, 100_000)] | None = None
    """Of an episode in which the users move; null is one draw that stands still."""
    csi_delay: Annotated[int, between(0, 1000)] = 1
    """Without pilots, by how many frames the channels that a method sees are out of date."""
    frame_rounds: Natural = 3
    """Rounds of `ao`'s step that a tracker takes on each frame's estimate."""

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

    def advance(self, key: PRNGKeyArray, state: Any) -> Any:
        """The state one frame later. A model that has it can serve `frames`."""
        raise InputError(
            f"scenario={self.name} does not move, so scenario.frames does not apply; a channel "
            "model joins by adding advance (docs/moving.md)"
        )

    def first_state(self, key: PRNGKeyArray) -> Any:
        """What `advance` begins with: by default the channels themselves."""
        return self.channels(key)

    def any_state(self, key: PRNGKeyArray) -> Any:
        """A state from any time of an episode, for a model whose first is not typical."""
        return self.first_state(key)

    def channels_of(self, state: Any) -> AnyChannels:
        """The physical channels in a state."""
        return state

    def positions_of(self, state: Any) -> Float[Array, "users 3"] | None:
        """Where the users are, if the model knows."""
        return None

    @override
    def check(self) -> None:
        if self.weights is not None and len(self.weights) != self.users:
            raise InputError(
                f"scenario.weights has {len(self.weights)} values for {self.users} users"
            )
        if self.weights is not None and not any(self.weights):
            raise InputError("scenario.weights are all 0, so no design is better than another")
        check_draw_size(self.surfaces, self.elements, self.antennas, self.users)
        grid_columns(self.elements, self.columns)
        self.objective.check_users(self.users)
        self.surface.check_sizes(self.users, self.elements, self.bits)
        for name in sorted(set(Passive.obeys) - set(self.surface.obeys)):
            if getattr(self, name) != Cell.defaults()[name]:
                field = name if name == "bits" else self.prefix + name
                raise InputError(f"{field} does not apply to surface={self.surface.name}")
        assert self.formulation_class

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
        return 0 if self.plain and not self.serves_several else FOCUS_STEPS

    def problem(self, channels: AnyChannels) -> Problem:
        """Physical channels as the problem that solvers and agents work on."""
        self.check_form(channels)
        scaled = physics.scale_to_unit_noise(channels, self.power_dbm, self.noise_dbm)
        weights = jnp.ones(self.users) if self.weights is None else jnp.array(self.weights)
        parts = self.hardware, self.surface, self.objective, self.power_dbm
        return Problem(scaled, weights, *parts, airtime=self.airtime(self.pilots or 0))

    def airtime(self, pilots: int | Array) -> float | Array:
        """The share of a block that so many pilots leave for data."""
        return 1 - pilots / self.block_symbols if self.block_symbols else 1.0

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
        columns, rounds = grid_columns(m, self.columns), self.frame_rounds if self.frames else None
        parts = self.problem(blank), self.pilots // k, noise, self.stopping
        return Sounding(*parts, rounds, (columns, m // columns))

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

    @jax.jit
    def snapshot(self, key: PRNGKeyArray) -> Draw:
        """One frame, with what a method that is shown channels then sees."""
        if self.fixed_channel:
            key = jax.random.key(0 if self.channel_seed is None else self.channel_seed)
        channel_key, error_key = jax.random.split(key)
        if self.pilots or not self.frames:
            return computed_once(self.observed(error_key, self.channels(channel_key)))
        before = self.any_state(channel_key)
        now, _ = jax.lax.scan(
            lambda state, key: (self.advance(key, state), None),
            before,
            jax.random.split(
                jax.random.fold_in(error_key, 2**16), min(self.csi_delay, self.frames - 1)
            ),
        )
        return computed_once(self.late(error_key, now, before))

    def late(self, key: PRNGKeyArray, now: Any, before: Any) -> Draw:
        """The channels of one state, as estimated in an earlier one."""
        return Draw(self.channels_of(now), self.observed(key, self.channels_of(before)).known)

    def observed(self, key: PRNGKeyArray, true: AnyChannels) -> Draw:
        """These channels with their estimate."""
        exact = self.csi_error == 0
        return Draw(true, None if exact else physics.estimate_channels(key, true, self.csi_error))

    @property
    def formulation_class(self) -> type[Formulation]:
        """What `formulation` names."""
        if isinstance(self.formulation, type) and issubclass(self.formulation, Formulation):
            return self.formulation
        if "." in (name := self.form_name):
            return imported_class("scenario.formulation", name, Formulation)
        require_known(name, FORMULATIONS, "scenario.formulation")
        return FORMULATIONS[name]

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
        needed = dataclasses.fields(kind)  # pyrefly: ignore[bad-argument-type]
        return kind(**{one.name: values[one.name] for one in needed if one.name in values})

    @property
    def root_watt(self) -> float:
        """What turns a precoder for `problem` into a physical one."""
        return 10 ** ((self.power_dbm - 30) / 20)

    @property
    def plain(self) -> bool:
        """Whether it is the sum rate on a passive surface."""
        return type(self.surface) is Passive and type(self.objective) is SumRate

    @property
    def form_name(self) -> str:
        """`formulation` as text."""
        chosen = self.formulation
        return chosen if isinstance(chosen, str) else import_path(chosen)
