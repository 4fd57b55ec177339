"""How an agent sees a downlink problem, acts on it and is paid. Training and testing share it."""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, Literal, dataclass_transform

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete, Inputs, Nodes
from ris_jax.fields import forget_shortcuts
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.solvers import Design, Problem

VIEW_STREAM = 2**16


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclasses.dataclass(frozen=True, kw_only=True)
class Formulation[View](abc.ABC):
    """Annotated attributes are filled in from the scenario's fields of the same names.

    A *view* is what it works out once for an episode, and what it remembers within one.
    """

    family: ClassVar[Literal["structured", "paper", "equivariant"]] = "structured"
    """Whose tuned settings the agents get."""
    inputs: ClassVar[Inputs] = "vector"
    fixed_by_policy: ClassVar[tuple[str, ...]] = ("surfaces", "users", "antennas", "elements")
    """The scenario's fields that a trained policy cannot change."""

    discrete: bool
    levels: int
    """Powers that an action sets, since less than the limit may be best: the base station's, and
    then the surfaces' own."""
    focus_steps: int
    surfaces: int
    users: int

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        forget_shortcuts(cls, Formulation, ["observe"], ["feature_names"])

    @abc.abstractmethod
    def actions(self) -> Discrete | Continuous:
        """The action space, or `InputError` if there is none of this kind."""

    @abc.abstractmethod
    def view(self, key: PRNGKeyArray, problem: Problem) -> View:
        """At the start of an episode. Like the next two, it gets the problem as it is known."""

    @abc.abstractmethod
    def observe(self, problem: Problem, view: View) -> Float[Array, " features"] | Nodes:
        """What the agent sees."""

    @abc.abstractmethod
    def decode(self, problem: Problem, view: View, action: Array) -> Design:
        """The legal design that an action stands for."""

    def reward(self, problem: Problem, design: Design) -> Float[Array, ""]:
        """What the agent earns. This problem has the true channels."""
        return problem.objective.guide(problem.report(design))

    @property
    def steps(self) -> int | None:
        """Of an episode, whose last design counts. None is one step that ends it for good."""
        return None

    def remember(self, view: View, design: Design) -> View:
        """The view after a step."""
        return view

    def training_draw(
        self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Draw]
    ) -> tuple[Draw, PRNGKeyArray]:
        """An episode's draw, and the key of its view."""
        return draw(key), jax.random.fold_in(key, VIEW_STREAM)

    def feature_names(self) -> tuple[str, ...]:
        """For `explain`; without them features are numbered."""
        return ()

    def action_names(self) -> tuple[str, ...]:
        """Likewise."""
        return ()
