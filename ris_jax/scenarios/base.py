"""What every scenario provides, so that training and evaluation never ask which one it is."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.compiling import Program
from ris_jax.cores import on_cpu
from ris_jax.environment import Environment, Inputs, Policy
from ris_jax.fields import Config, Count, InputError, require_known
from ris_jax.objectives import Metric

type Method = Callable[[Any, PRNGKeyArray, Any], Any]
"""``method(scenario, keys, problems) -> solutions`` over a batch of draws. It must be jittable."""
type Kind = Literal["agent", "solver", "rule", "imported", "reference"]
"""A rule does not optimise, and a reference knows more than the other methods."""
type Part = Literal["test", "validation"]
CPU_BATCH, CPU_BATCH_BYTES = 8, 320 << 10
CHUNK_DRAWS = 256


@dataclasses.dataclass(frozen=True, eq=False)
class WithPrior:
    """A `Method` that first studies the scenario. A comparison does that once, and untimed."""

    learn: Callable[[Any, PRNGKeyArray], Any]
    apply: Callable[[Any, Mapping[str, Any], Any, PRNGKeyArray, Any], Any]
    """Takes what `learn` gave, the settings, and then a method's arguments."""
    options: Mapping[str, tuple[float, ...]]
    """Values in order for each setting, of which a comparison picks the best on training draws."""
    draws: int = 64
    """How many of those, or as many as the test has if that is fewer."""

    @property
    def middle(self) -> dict[str, int]:
        """The place among each setting's values where that search begins."""
        return {name: (len(values) - 1) // 2 for name, values in self.options.items()}

    def settings(self, places: Mapping[str, int]) -> dict[str, np.float32]:
        """The values at these places."""
        return {name: np.float32(self.options[name][place]) for name, place in places.items()}

    def __call__(self, scenario: Any, keys: PRNGKeyArray, problems: Any) -> Any:
        prior = self.learn(scenario, jax.random.key(0))
        return self.apply(prior, self.settings(self.middle), scenario, keys, problems)


def per_draw[Own, Problem, Solution](
    design: Callable[[Own, PRNGKeyArray, Problem], Solution],
) -> Method:
    """The `Method` that applies ``design(scenario, key, problem)`` to each draw on its own."""
    return jax.vmap(design, in_axes=(None, 0, 0))


def per_draw_until_converged[Own, Problem, Solution](
    design: Callable[[Own, PRNGKeyArray, Problem], Solution], alone: bool = False
) -> Method:
    """`per_draw` for an iterative design. With `alone` the draws take turns.

    A batch runs until its slowest draw has converged. A CPU gains little from wide batches, so it
    takes a few draws at a time, and no more than stay in a core's cache.
    """

    def method(scenario: Own, keys: PRNGKeyArray, problems: Problem) -> Solution:
        count = len(keys)
        fitting = CPU_BATCH_BYTES * count // sum(x.nbytes for x in jax.tree.leaves(problems))
        widest = min(max(fitting, 1), CPU_BATCH) if on_cpu() else count
        size = 1 if alone else max(size for size in range(1, widest + 1) if count % size == 0)
        batch = size if size > 1 else None
        return jax.lax.map(lambda one: design(scenario, *one), (keys, problems), batch_size=batch)

    return method


def draw_keys(key: PRNGKeyArray, indices: Array | np.ndarray) -> PRNGKeyArray:
    """One key for each draw index, so a draw is the same however the draws are batched."""
    return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, indices)


class Trained(NamedTuple):
    """What is known of the data behind a saved policy."""

    fields: Mapping[str, Any]
    """Those of its scenario."""
    result: Mapping[str, Any]
    """Its ``result.json``."""
    marks: np.ndarray | None
    """The fingerprints of the stored draws that it learned from or was selected on."""


class Scenario[Problem, Solution](Config):
    """A family of problems, with the environment that teaches them and the score that ranks them.

    A *problem* is one draw and a *solution* is any method's answer to it; both are pytrees.
    Baselines and agents alike produce solutions, and `score` alone turns them into numbers.
    """

    prefix: ClassVar[str] = "scenario."
    usual_agent: ClassVar[str]
    references: ClassVar[tuple[str, ...]] = ()
    """Methods that the others are shown as a share of. The first one that was run counts."""
    kinds: ClassVar[Mapping[str, Kind]] = {}
    """Of the baselines that are not solvers."""
    policy_fields: ClassVar[tuple[str, ...]] = ()
    """Fields taken from a run on another scenario when its policy is evaluated on this one."""

    name: str
    bits: Count | None = None
    """Phase resolution; None is continuous. The command sets it from the top-level `bits`."""

    @property
    @abc.abstractmethod
    def metrics(self) -> tuple[Metric, ...]:
        """What `score` returns. The first selects the policy and ranks the methods."""

    @abc.abstractmethod
    def environment(self, discrete: bool) -> Environment:
        """The environment with discrete or continuous actions, or `InputError` if there is none."""

    @abc.abstractmethod
    def draw(self, key: PRNGKeyArray) -> Problem:
        """One problem."""

    @abc.abstractmethod
    def methods(self) -> Mapping[str, Method]:
        """Every baseline by name."""

    @abc.abstractmethod
    def follow(
        self, discrete: bool, policy: Policy, key: PRNGKeyArray, problem: Problem
    ) -> Solution:
        """The solution that `policy` reaches on one problem."""

    @abc.abstractmethod
    def score(self, key: PRNGKeyArray, problem: Problem, solution: Solution) -> dict[str, Array]:
        """A scalar for each of `metrics`. Every method gets the same `key` on a draw.

        A further one, ``violations``, is above 0 if the solution breaks a limit.
        """

    @abc.abstractmethod
    def export(self, solutions: Solution) -> dict[str, np.ndarray]:
        """One method's stacked solutions as arrays in physical units, for ``solution.npz``."""

    @property
    def tuning(self) -> str:
        """The file in ``conf/tuned`` that holds the agents' settings for this scenario."""
        return self.name

    @property
    def chunk_draws(self) -> int:
        """The most draws that a core takes at a time."""
        return CHUNK_DRAWS

    def prepared(self, seed: int, inputs: Inputs | None = None, trains: bool = False) -> Self:
        """This scenario with what a run decides: its seed, its agent's inputs, held-out draws."""
        if inputs not in (None, "vector"):
            raise InputError(
                f"this agent needs a differentiable objective, which scenario={self.name} lacks"
            )
        return self

    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        """How many draws to use, given the user's wish."""
        return requested or 1024

    def problems(self, key: PRNGKeyArray, indices: np.ndarray, part: Part = "test") -> Problem:
        """The problems with these indices in the stream of `key`, stacked. Runs on the host."""
        return _draw_problems(self, key, indices)

    def chosen_methods(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        """These baselines, once it is sure that they can run; for None, the usual ones."""
        for name in names or ():
            require_known(name, self.methods(), "method")
        return tuple(self.methods()) if names is None else names

    def kind_of(self, method: str) -> Kind:
        """Of one of the baselines."""
        return self.kinds.get(method, "solver")

    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        """This scenario as a saved policy may be scored on it, and what a reader must then know.

        Raises `InputError` if the policy cannot act here.
        """
        return self, []

    def selection_score(self, scores: dict[str, Array]) -> Array:
        """What model selection maximises on the validation draws."""
        metric = self.metrics[0]
        return scores[metric.name] if metric.higher_is_better else -scores[metric.name]

    def record(self, count: int) -> dict[str, Any]:
        """Further JSON values about the first `count` test draws, for ``result.json``."""
        return {}

    def details(self, solutions: Solution) -> dict[str, Any]:
        """Further JSON values about one method's stacked solutions, for ``result.json``."""
        return {}


@Program
def _draw_problems[Problem](
    scenario: Scenario[Problem, Any], key: PRNGKeyArray, indices: Array
) -> Problem:
    return jax.vmap(scenario.draw)(draw_keys(key, indices))
