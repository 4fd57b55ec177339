"""What every scenario provides, so that training and evaluation never ask which one it is."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import Config, Count, InputError

type Method = Callable[[Any, PRNGKeyArray, Any], Any]
"""``method(scenario, keys, problems) -> solutions`` over a batch of draws. It must be jittable."""
CPU_BATCH, CPU_BATCH_BYTES = 8, 320 << 10


def per_draw(design: Callable[[Any, PRNGKeyArray, Any], Any]) -> Method:
    """The `Method` that applies ``design(scenario, key, problem)`` to each draw on its own."""
    return jax.vmap(design, in_axes=(None, 0, 0))


def per_draw_until_converged(design: Callable[[Any, PRNGKeyArray, Any], Any]) -> Method:
    """`per_draw` for an iterative design.

    A batch runs until its slowest draw has converged. A CPU gains little from wide batches, so it
    takes a few draws at a time, and no more than stay in a core's cache.
    """

    def method(scenario: Any, keys: PRNGKeyArray, problems: Any) -> Any:
        count = len(keys)
        fitting = CPU_BATCH_BYTES * count // sum(x.nbytes for x in jax.tree.leaves(problems))
        widest = min(max(fitting, 1), CPU_BATCH) if jax.default_backend() == "cpu" else count
        size = max(size for size in range(1, widest + 1) if count % size == 0)
        batch = size if size > 1 else None
        return jax.lax.map(lambda one: design(scenario, *one), (keys, problems), batch_size=batch)

    return method


def draw_keys(key: PRNGKeyArray, indices: Any) -> PRNGKeyArray:
    """One key for each draw index, so a draw is the same however the draws are batched."""
    return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, indices)


class Metric(NamedTuple):
    """A quantity that `Scenario.score` returns."""

    name: str
    unit: str
    higher_is_better: bool = True


class Scenario(Config):
    """A family of problems, with the environment that teaches them and the score that ranks them.

    A *problem* is one draw and a *solution* is any method's answer to it; both are pytrees.
    Baselines and agents alike produce solutions, and `score` alone turns them into numbers.
    """

    prefix: ClassVar[str] = "scenario."
    usual_agent: ClassVar[str]
    references: ClassVar[tuple[str, ...]] = ()
    """Methods that the others are shown as a share of. The first one that was run counts."""
    policy_fields: ClassVar[tuple[str, ...]] = ()
    """Fields taken from a run on another scenario when its policy is evaluated on this one."""
    refines: ClassVar[tuple[str, ...]] = ()
    """Baselines that are also shown with `refine`; empty where a scenario has no such step."""
    replaced_by: ClassVar[tuple[str, ...]] = ()
    """Fields that make it another scenario when they are given to ``evaluate``."""

    name: str
    bits: Count | None = None
    """Phase resolution; None is continuous. The command sets it from the top-level `bits`."""

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """What `score` returns. The first selects the policy and ranks the methods."""
        raise NotImplementedError

    @property
    def tuning(self) -> str:
        """The file in ``conf/tuned`` that holds the agents' settings for this scenario."""
        return self.name

    def seeded(self, seed: int) -> Self:
        """This scenario with anything that the run's seed decides filled in."""
        return self

    def for_inputs(self, inputs: Inputs) -> Self:
        """This scenario in the form whose observations an agent can read."""
        if inputs != "vector":
            raise InputError(
                f"this agent needs a differentiable sum rate, which scenario={self.name} lacks"
            )
        return self

    def held_out(self, seed: int) -> Self:
        """This scenario with draws set aside from training, if it has only so many."""
        return self

    def sample_count(self, requested: int | None) -> int:
        """How many draws to score, given the user's wish."""
        return requested or 1024

    def validation_count(self, requested: int) -> int:
        """How many validation draws to use; by default as `sample_count` decides."""
        return self.sample_count(requested)

    def environment(self, discrete: bool) -> Environment:
        """The environment with discrete or continuous actions, or `InputError` if there is none."""
        raise NotImplementedError

    def draw(self, key: PRNGKeyArray) -> Any:
        """One problem."""
        raise NotImplementedError

    def problems(self, key: PRNGKeyArray, indices: np.ndarray) -> Any:
        """The problems with these indices in the stream of `key`, stacked. Runs on the host."""
        return _draw_problems(self, key, indices)

    def validation_problems(self, key: PRNGKeyArray, indices: np.ndarray) -> Any:
        """Like `problems`, for model selection. The key alone keeps generated draws apart."""
        return self.problems(key, indices)

    def methods(self) -> dict[str, Method]:
        """Every baseline by name."""
        raise NotImplementedError

    def default_methods(self) -> tuple[str, ...]:
        """The baselines that run when the user names none."""
        return tuple(self.methods())

    def check_methods(self, names: tuple[str, ...]) -> None:
        """Raise `InputError` if one of these baselines cannot run with these fields."""

    def check_policy(self, trained_on: Mapping[str, Any]) -> None:
        """Raise `InputError` if a policy trained with those scenario fields cannot act here."""

    def caveats(self, trained_on: Mapping[str, Any]) -> list[str]:
        """What a reader must know when a policy trained with those fields is scored here."""
        return []

    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Any) -> Any:
        """The solution that `policy` reaches on one problem."""
        raise NotImplementedError

    def refine(self, problem: Any, solution: Any, rounds: int) -> Any:
        """`solution` after some rounds of a solver's step."""
        raise NotImplementedError

    def score(self, key: PRNGKeyArray, problem: Any, solution: Any) -> dict[str, Array]:
        """A scalar for each of `metrics`. Every method gets the same `key` on a draw."""
        raise NotImplementedError

    def selection_score(self, scores: dict[str, Array]) -> Array:
        """What model selection maximises on the validation draws."""
        metric = self.metrics[0]
        return scores[metric.name] if metric.higher_is_better else -scores[metric.name]

    def export(self, solutions: Any) -> dict[str, np.ndarray]:
        """One method's stacked solutions as arrays in physical units, for ``solution.npz``."""
        raise NotImplementedError

    def export_problems(self, problems: Any) -> dict[str, Any]:
        """Stacked problems as the arrays of a channel file."""
        raise InputError(f"scenario={self.name} has no channel matrices to write to a file")

    def record(self, count: int) -> dict[str, Any]:
        """Further JSON values about the first `count` test draws, for ``result.json``."""
        return {}

    def details(self, solutions: Any) -> dict[str, Any]:
        """Further JSON values about one method's stacked solutions, for ``result.json``."""
        return {}


@jax.jit
def _draw_problems(scenario: Scenario, key: PRNGKeyArray, indices: Array) -> Any:
    return jax.vmap(scenario.draw)(draw_keys(key, indices))
