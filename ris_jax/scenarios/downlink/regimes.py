"""What methods know, channels or pilots, of users who stand still or move."""

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar, override

import jax
from jaxtyping import Array, PRNGKeyArray

from ris_jax import solvers
from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import InputError
from ris_jax.objectives import Metric
from ris_jax.physics.channels import AnyChannels
from ris_jax.scenarios.base import CHUNK_DRAWS, Method
from ris_jax.scenarios.downlink import episodes, frames, pilots, steering, tracking
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.frames import Episode, Track
from ris_jax.scenarios.downlink.methods import METHODS, ONLY_WHEN_NAMED, SUM_RATE_ONLY
from ris_jax.solvers import Design
from ris_jax.solvers.estimators import check_estimable
from ris_jax.solvers.matching import can_match
from ris_jax.solvers.problem import metrics_of

FEW_PROBES = 6
PILOTS_SPENT = Metric("pilots", "symbols a frame", higher_is_better=False)


@dataclasses.dataclass(frozen=True)
class Known:
    """One draw, whose channels or their estimate a method sees."""

    chunk_draws: ClassVar[int] = CHUNK_DRAWS

    cell: Cell

    def check(self) -> None:
        """Refuse fields that do not go with this regime."""
        if self.cell.block_symbols and not self.cell.pilots:
            raise InputError("scenario.block_symbols charges for pilots, so give scenario.pilots")

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.cell.objective)

    @property
    def tuning(self) -> str:
        family = self.cell.formulation_class.family
        usual = family == "paper" or (family == "equivariant" and self.cell.plain)
        return f"focused_{family}" if self.cell.focusing and not usual else f"downlink_{family}"

    def for_inputs(self, inputs: Inputs) -> dict[str, Any]:
        """The fields to change for an agent that takes these."""
        if inputs == "nodes" and self.cell.formulation == "structured":
            return {"formulation": "equivariant"}
        if inputs != self.cell.formulation_class.inputs:
            raise InputError(f"this agent cannot act in scenario.formulation={self.cell.form_name}")
        return {}

    def draw(self, key: PRNGKeyArray) -> Any:
        return self.cell.snapshot(key)

    def opening(self, draws: Any) -> AnyChannels:
        """The true channels of stacked draws, in their first frame."""
        return draws.true

    def environment(self, discrete: bool) -> Environment:
        return episodes.environment(self.cell.formulated(discrete))

    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, draw: Any) -> Any:
        known = self.cell.problem(draw.known)
        design = episodes.follow(self.cell.formulated(discrete), policy, key, known)
        return self.cell.deployed(draw, design)

    def refine(self, draw: Any, design: Any, rounds: int) -> Any:
        """`design` after some rounds of `ao`'s step."""
        refined = solvers.refine(self.cell.problem(draw.known), design, rounds)
        return self.cell.deployed(draw, refined)

    def score(self, draw: Any, design: Any) -> dict[str, Array]:
        return self.cell.problem(draw.true).score(design)

    def lifted(self, method: Method) -> Method:
        """A method that sees the channels of one frame, as one for this regime."""
        return method

    def solvers(self) -> dict[str, Method]:
        """The baselines that see channels."""
        return {name: self.lifted(method) for name, method in METHODS.items()}

    def listeners(self) -> dict[str, Method]:
        """Those that need pilots."""
        return dict(pilots.LISTENERS)

    def usual_methods(self, every: tuple[str, ...]) -> tuple[str, ...]:
        """Those that run unless others are named."""
        sum_rate = can_match(self.cell.surface, self.cell.objective)
        left_out = (*ONLY_WHEN_NAMED, *(("random_best",) if sum_rate else SUM_RATE_ONLY))
        left_out += ("equal_shares",) * (not self.cell.focusing)
        return tuple(name for name in every if name not in left_out)

    def check_methods(self, listeners: Collection[str]) -> None:
        """Refuse those that cannot run at these sizes."""
        cell = self.cell
        if cell.pilots and set(listeners) - {"blind", *tracking.ON_BEAMS}:
            check_estimable(
                cell.surfaces * cell.elements, cell.pilots // cell.users * cell.antennas
            )


class Piloted(Known):
    """One draw, of which a method hears the answers to its probes."""

    @override
    def check(self) -> None:
        pilots.check_fields(self.cell.fields(), self.cell.surface)

    @property
    @override
    def tuning(self) -> str:
        return "many_pilots" if (self.cell.pilots or 0) > FEW_PROBES * self.cell.users else "pilots"

    @override
    def for_inputs(self, inputs: Inputs) -> dict[str, Any]:
        if inputs == "vector":
            raise InputError("scenario.pilots needs a policy with memory: use agent=direct")
        return {}

    @override
    def environment(self, discrete: bool) -> Environment:
        return pilots.environment(self.cell)

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, draw: Draw) -> Design:
        return pilots.follow(self.cell, policy(key, pilots.briefing(self.cell)), key, draw)

    @override
    def usual_methods(self, every: tuple[str, ...]) -> tuple[str, ...]:
        return *(name for name in every if name not in METHODS), "ao_multistart"


class Delayed(Known):
    """An episode of frames, in each of which a method sees channels that are out of date."""

    chunk_draws: ClassVar[int] = 32

    @override
    def check(self) -> None:
        super().check()
        if type(self.cell).advance is Cell.advance:
            self.cell.advance(jax.random.key(0), None)
        if self.cell.fixed_channel:
            raise InputError("scenario.fixed_channel does not go with scenario.frames")

    @override
    def draw(self, key: PRNGKeyArray) -> Episode:
        return frames.begin(self.cell, key)

    @override
    def opening(self, draws: Episode) -> AnyChannels:
        return frames.opening(self.cell, draws)

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, draw: Episode) -> Track:
        def design(key: PRNGKeyArray, frame: Draw, _: None) -> Design:
            return Known(self.cell).follow(discrete, policy, key, frame)

        return frames.each_frame(self.cell, design, key, draw)

    @override
    def refine(self, draw: Episode, design: Track, rounds: int) -> Track:
        def refined(key: PRNGKeyArray, frame: Draw, own: Design) -> Design:
            return Known(self.cell).refine(frame, own, rounds)

        return frames.each_frame(self.cell, refined, draw.key, draw, Design(*design[:2]))

    @override
    def score(self, draw: Episode, design: Track) -> dict[str, Array]:
        return frames.score(self.cell, draw, design)

    @override
    def lifted(self, method: Method) -> Method:
        return frames.frame_by_frame(method)

    @override
    def solvers(self) -> dict[str, Method]:
        return super().solvers() | {"outdated": frames.OUTDATED, "perfect": frames.PERFECT}

    @override
    def usual_methods(self, every: tuple[str, ...]) -> tuple[str, ...]:
        return "outdated", "perfect"


class Tracked(Delayed):
    """An episode of frames, in each of which a method probes, and may remember."""

    @override
    def check(self) -> None:
        super().check()
        Piloted(self.cell).check()

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return *super().metrics, PILOTS_SPENT

    @property
    @override
    def tuning(self) -> str:
        return "moving"

    @override
    def environment(self, discrete: bool) -> Environment:
        if self.cell.formulation == "structured":
            return steering.environment(self.cell, discrete)
        return tracking.environment(self.cell)

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, draw: Episode) -> Track:
        if self.cell.formulation == "structured":
            return steering.follow(self.cell, discrete, policy, key, draw)
        return tracking.follow(self.cell, policy(key, pilots.briefing(self.cell)), key, draw)

    @override
    def solvers(self) -> dict[str, Method]:
        return Known.solvers(self) | {"perfect": frames.PERFECT}

    @override
    def listeners(self) -> dict[str, Method]:
        return dict(tracking.TRACKERS)

    @override
    def usual_methods(self, every: tuple[str, ...]) -> tuple[str, ...]:
        left_out = *METHODS, *pilots.LISTENERS, *tracking.ON_BEAMS * (self.cell.surfaces > 1)
        return tuple(name for name in every if name not in left_out)

    @override
    def check_methods(self, listeners: Collection[str]) -> None:
        super().check_methods(listeners)
        for name in sorted(set(listeners) & set(tracking.ON_BEAMS)):
            steering.require_one_surface(self.cell, f"methods: {name}")
