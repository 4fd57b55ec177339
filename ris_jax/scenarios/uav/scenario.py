"""The UAV scenarios: what they measure, their baselines, and what a run reports."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ris_jax.compiling import brief
from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import Count, InputError
from ris_jax.scenarios.base import Kind, Method, Metric, Part, Scenario, Trained
from ris_jax.scenarios.uav import baselines, environment
from ris_jax.scenarios.uav.audit import Audit, audit
from ris_jax.scenarios.uav.site import LegSlots, Site
from ris_jax.solvers.flight.grid import Flight

DELIVERY_MEGABITS = (1024, 512, 896, 640, 768, 1024)
RANDOM_PHASE_FLIGHTS, MAX_FLIGHTS = 8, 1024
LAYOUTS, DELIVERY_LAYOUTS = 64, 16
LAYOUT_FIELDS = (
    "user_positions",
    "layout_seed",
    "random_layouts",
    "eavesdropper_position",
    "surface_position",
)
SECRECY_RATE = Metric("secrecy_rate", "bit/s/Hz")
CONSTRAINTS = (Metric("tasks_met", "share"), Metric("violations", "", higher_is_better=False))
_audit_once = brief(audit)


class Solution(NamedTuple):
    flight: Flight
    refused_moves: Int[Array, ""]
    phase_seed: Int[Array, ""]
    """The problem that was flown, from which `details` replays random phases."""


def _method(plan: Callable[[Site], Flight], carry_out: Callable[..., Flight]) -> Method:
    """Plan once for a layout, since no plan sees the phases ahead, and carry it out."""

    def method(site: Site, keys: PRNGKeyArray, seeds: Array) -> Solution:
        phase_keys = jax.vmap(jax.random.key)(seeds)

        def on_own_layout(key: PRNGKeyArray) -> Flight:
            return carry_out(own := site.laid_out(key), key, plan(own))

        if site.random_layouts:
            flights = jax.lax.map(on_own_layout, phase_keys)
        else:
            flights = jax.vmap(carry_out, (None, 0, None))(site, phase_keys, plan(site))
        return Solution(flights, jnp.zeros_like(seeds), seeds)

    return method


SECRECY_METHODS = {
    "dp": _method(baselines.plan_dp, baselines.ignore_tasks),
    "sca": _method(baselines.plan_sca, baselines.tasks_first),
    "straight": _method(baselines.plan_straight, baselines.tasks_first),
}
DELIVERY_METHODS = {
    "planner": _method(baselines.plan_delivery, baselines.hover_until_met),
    "straight": _method(baselines.plan_tour, baselines.hover_until_met),
}


class Uav(Site, Scenario[Array, Solution]):
    """Fly for the highest mean secrecy rate. A problem is the seed of all that is random."""

    usual_agent: ClassVar[str] = "ddqn"
    references: ClassVar[tuple[str, ...]] = ("dp",)
    kinds: ClassVar[Mapping[str, Kind]] = {"straight": "rule"}
    policy_fields: ClassVar[tuple[str, ...]] = ("formulation", "ranked_users")

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return (SECRECY_RATE, *CONSTRAINTS)

    @property
    @override
    def tuning(self) -> str:
        if self.formulation == "paper":
            return "uav_paper"
        return ("uav_delivery" if self.delivery else "uav") + "_layouts" * self.random_layouts

    @override
    def prepared(self, seed: int, inputs: Inputs | None = None, trains: bool = False) -> Self:
        ranks = trains and self.random_layouts and "ranked_users" not in self.given_fields()
        scenario = super().prepared(seed, inputs, trains)
        return scenario.replace(ranked_users=True) if ranks else scenario

    @override
    def chosen_methods(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        chosen = super().chosen_methods(names)
        slow = ("sca",) * (names is None and self.random_layouts)
        return tuple(name for name in chosen if name not in slow)

    @override
    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        """One flight, unless random phases or layouts make flights differ."""
        if self.phases != "random" and not self.random_layouts:
            return 1
        if requested and requested > MAX_FLIGHTS:
            raise InputError(f"samples is at most {MAX_FLIGHTS} whole flights, not {requested}")
        if self.random_layouts:
            return requested or (DELIVERY_LAYOUTS if self.delivery else LAYOUTS)
        return requested or RANDOM_PHASE_FLIGHTS

    @override
    def environment(self, discrete: bool) -> Environment:
        if not discrete:
            raise InputError(
                f"{self.name} has discrete moves, and this agent takes only continuous actions; "
                "use agent=ddqn or agent=dqn"
            )
        return environment.environment(self)

    @override
    def draw(self, key: PRNGKeyArray) -> Array:
        return jax.random.randint(key, (), 0, 2**31 - 1, jnp.int32)

    @override
    def methods(self) -> dict[str, Method]:
        return dict(DELIVERY_METHODS if self.delivery else SECRECY_METHODS)

    @override
    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        now = json.loads(json.dumps(self.fields()))
        then = {"random_layouts": False, **trained.fields}
        bound = LAYOUT_FIELDS[3:] if then["random_layouts"] else LAYOUT_FIELDS
        changed = [name for name in bound if now[name] != then.get(name)]
        return self, [
            f"the policy learned one layout, and scenario.{name} differs from it"
            for name in changed[:1]
        ]

    @override
    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Array) -> Solution:
        return Solution(*environment.follow(self, policy, key, jax.random.key(problem)), problem)

    @override
    def score(self, key: PRNGKeyArray, problem: Array, solution: Solution) -> dict[str, Array]:
        report = audit(self.laid_out(own := jax.random.key(problem)), own, solution.flight)
        # A flight that breaks a rule achieves nothing.
        legal = sum(report.violations.values()) == 0
        rate, met = jnp.where(legal, report.secrecy_rate, 0), legal & report.tasks_met
        return self.measure(report._replace(secrecy_rate=rate, tasks_met=met))

    def measure(self, report: Audit) -> dict[str, Array]:
        """Each of `metrics`."""
        return {
            "secrecy_rate": report.secrecy_rate,
            "tasks_met": report.tasks_met.mean(),
            "violations": jnp.sum(jnp.array(list(report.violations.values()), float)),
        }

    @override
    def selection_score(self, scores: dict[str, Array]) -> Array:
        """A flight that meets every task beats any that does not, if the agent can see them."""
        rate = scores["secrecy_rate"]
        if self.formulation == "paper":
            return rate
        return jnp.where(scores["tasks_met"] < 1, scores["tasks_met"] - 1 - 1 / (1 + rate), rate)

    @override
    def export(self, solutions: Solution) -> dict[str, np.ndarray]:
        """The first draw's flight, up to its end."""
        position, user, duration = (np.asarray(part[0]) for part in solutions.flight)
        slots = np.count_nonzero(duration)
        return {
            "position": position[: slots + 1],
            "user": user[:slots],
            "duration": duration[:slots],
        }

    @override
    def record(self, count: int) -> dict[str, Any]:
        links = ["direct"] * (not self.blocked) + ["bs_ris", "ris_user"] * (self.phases != "none")
        return {"users": self.user_count, "links": links}

    @override
    def details(self, solutions: Solution) -> dict[str, Any]:
        """About the flight that `export` gives."""
        flight, refused, seed = jax.tree.map(lambda leaf: leaf[0], solutions)
        site = self.laid_out(jax.random.key(seed))
        report = jax.device_get(_audit_once(site, jax.random.key(seed), flight))
        return {
            "flight": {
                "seconds": float(report.seconds),
                "task_met": report.tasks_met.tolist(),
                "task_megabits": site.tasks.tolist(),
                "sent_megabits": report.megabits.tolist(),
                "violations": {rule: int(count) for rule, count in report.violations.items()},
                "refused_moves": int(refused),
                "user_positions": site.user_points[:, :2].tolist(),
            }
        }


class UavDelivery(Uav):
    """Deliver a large secret task to every user as soon as possible."""

    delivery: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = ("planner",)

    name: str = "uav_delivery"
    leg_slots: LegSlots = (8,)
    restart_every: Count | None = 60

    @property
    @override
    def metrics(self) -> tuple[Metric, ...]:
        return (Metric("completion_time", "s", higher_is_better=False), SECRECY_RATE, *CONSTRAINTS)

    @override
    def usual_tasks(self) -> np.ndarray:
        return np.resize(DELIVERY_MEGABITS, self.user_count)

    def measure(self, report: Audit) -> dict[str, Array]:
        # An unfinished delivery is charged the longest flight, so it never beats a finished one.
        longest = self.slots * self.duration_range[1]
        seconds = jnp.where(report.tasks_met.all(), report.seconds, longest)
        return {"completion_time": seconds, **super().measure(report)}

    @override
    def selection_score(self, scores: dict[str, Array]) -> Array:
        return scores["tasks_met"] - scores["completion_time"]
