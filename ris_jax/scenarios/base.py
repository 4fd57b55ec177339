"""What every scenario provides, so that training and evaluation never ask which one it is."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Policy
from ris_jax.fields import Config, Count

Method = Callable[[Any, PRNGKeyArray, Any], Any]
"""``method(scenario, keys, problems) -> solutions`` over a batch of draws. It must be jittable."""


def per_draw(design: Callable[[Any, PRNGKeyArray, Any], Any]) -> Method:
    """The `Method` that applies ``design(scenario, key, problem)`` to each draw on its own."""
    return jax.vmap(design, in_axes=(None, 0, 0))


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

    def follow(self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Any) -> Any:
        """The solution that `policy` reaches on one problem."""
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

    def details(self, solutions: Any) -> dict[str, Any]:
        """Further JSON values about one method's stacked solutions, for ``result.json``."""
        return {}


@jax.jit
def _draw_problems(scenario: Scenario, key: PRNGKeyArray, indices: Array) -> Any:
    return jax.vmap(scenario.draw)(draw_keys(key, indices))
