"""The downlink as a scenario: its baselines and score, whatever its methods know."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, override

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import InputError, import_path
from ris_jax.objectives import Metric
from ris_jax.physics.channels import AnyChannels
from ris_jax.scenarios.base import Kind, Method, Part, Scenario, Trained
from ris_jax.scenarios.downlink import pilots
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.draws import check_snr
from ris_jax.scenarios.downlink.methods import METHODS, SUM_RATE_ONLY
from ris_jax.scenarios.downlink.regimes import Delayed, Known, Piloted, Tracked
from ris_jax.scenarios.downlink.structured import Structured
from ris_jax.solvers.matching import can_match
from ris_jax.solvers.relaxation import check_relaxable
from ris_jax.surfaces import Passive


class Downlink(Cell, Scenario):
    """A base station that serves users through surfaces. A subclass supplies `channels`."""

    references: ClassVar[tuple[str, ...]] = ("ao_multistart", "perfect", "ao")
    kinds: ClassVar[Mapping[str, Kind]] = {
        "random_zf": "rule",
        "strongest_user": "rule",
        "equal_shares": "rule",
        "blind": "rule",
        "sweep": "rule",
        "neighbours": "rule",
        "perfect": "reference",
    }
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
        "csi_delay",
        "frame_rounds",
        "solver_rounds",
        "solver_tolerance",
        "starts",
        "surface",
        "objective",
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "rate" in vars(cls):
            raise InputError(
                f"{cls.__name__}.rate would be ignored: write an Objective, which solvers, rewards "
                "and scores all follow (docs/extending.md)"
            )

    @override
    def check(self) -> None:
        super().check()
        self.regime.check()

    @property
    def regime(self) -> Known:
        """What methods know, and whether users move."""
        if self.frames:
            return Tracked(self) if self.pilots else Delayed(self)
        return Piloted(self) if self.pilots else Known(self)

    @property
    def usual_agent(self) -> str:  # pyrefly: ignore[bad-override]
        """The one that `train` takes unless it is told another."""
        return "direct" if self.pilots else "td3"

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return self.regime.metrics

    @property
    @override
    def tuning(self) -> str:
        return self.regime.tuning

    @property
    @override
    def chunk_draws(self) -> int:
        return self.regime.chunk_draws

    @override
    def prepared(self, seed: int, inputs: Inputs | None = None, trains: bool = False) -> Self:
        changes = self.regime.for_inputs(inputs) if inputs else {}
        if self.fixed_channel and self.channel_seed is None:
            changes["channel_seed"] = seed
        # A policy keeps the steps that it learned with, wherever it is scored later.
        return (self.replace(**changes) if changes else self).carrying(focus_steps=self.focusing)

    @override
    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        """On a fixed channel, test draws differ in the random phases that methods start from."""
        if self.fixed_channel:
            return (part == "test" and requested) or 1
        return super().draw_count(requested, part)

    @override
    def draw(self, key: PRNGKeyArray) -> Any:
        return self.regime.draw(key)

    @override
    def problems(self, key: PRNGKeyArray, indices: np.ndarray, part: Part = "test") -> Any:
        draws = super().problems(key, indices, part)
        check_snr(self.regime.opening(draws), self.surface, self.power_dbm, self.noise_dbm)
        return draws

    @property
    def fixed_by_policy(self) -> tuple[str, ...]:
        """The fields that a trained policy cannot change."""
        return pilots.FIXED_BY_POLICY if self.pilots else self.formulation_class.fixed_by_policy

    @override
    def environment(self, discrete: bool) -> Environment:
        return self.regime.environment(discrete)

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Any) -> Any:
        return self.regime.follow(discrete, policy, key, problem)

    @override
    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        now = self.fields() | {"formulation": self.form_name}
        if bool(before := trained.fields.get("pilots")) != bool(self.pilots):
            raise InputError(
                f"the policy was trained on {'pilots' if before else 'channels'} and cannot serve "
                f"scenario.pilots={self.pilots or 'null'}"
            )
        if before and (moved := bool(trained.fields.get("frames"))) != bool(self.frames):
            raise InputError(
                f"the policy was trained on users who {'move' if moved else 'stand still'} and "
                f"cannot serve scenario.frames={self.frames or 'null'}"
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
        return (self.listeners() if self.pilots else {}) | self.regime.solvers()

    def listeners(self) -> dict[str, Method]:
        """The baselines that need no more than pilots."""
        return self.regime.listeners()

    @override
    def kind_of(self, method: str) -> Kind:
        return "reference" if self.pilots and method in METHODS else super().kind_of(method)

    @override
    def chosen_methods(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        if not self.pilots and (named := set(names or ()) & set(self.listeners())):
            raise InputError(f"methods: {min(named)} needs scenario.pilots")
        names = self.regime.usual_methods(tuple(self.methods())) if names is None else names
        self.regime.check_methods(set(names) & set(self.listeners()))
        for name in super().chosen_methods(names):
            if name in SUM_RATE_ONLY and not can_match(self.surface, self.objective):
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

    @override
    def score(self, key: PRNGKeyArray, problem: Any, solution: Any) -> dict[str, Array]:
        return self.regime.score(problem, solution)

    @override
    def record(self, count: int) -> dict[str, Any]:
        first: AnyChannels = self.regime.opening(self.problems(jax.random.key(0), np.zeros(1, int)))
        return {"links": [name for name, link in first._asdict().items() if np.asarray(link).any()]}

    @override
    def export(self, solutions: Any) -> dict[str, np.ndarray]:
        others = {k: np.asarray(v) for k, v in solutions._asdict().items() if v is not None}
        precoder = others.pop("precoder") * self.root_watt
        return {"precoder": precoder, **self.surface.arrays(others.pop("reflection")), **others}
