"""What every agent provides, so that one host loop can train them all."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ris_jax.cores import on_cpu
from ris_jax.environment import Environment, Inputs, Observation, Params
from ris_jax.fields import Config, Count, InputError

type Weights = dict[str, Any]
"""Nested dicts of arrays."""
type Role = Literal["actor", "critic", "listener"]
type Act = Callable[[Any, Weights, Environment, PRNGKeyArray, Observation], Array]


@dataclasses.dataclass(frozen=True)
class OnOtherWeights:
    """An `Act` on weights that are derived first. Its forms share one compiled program."""

    act: Act
    derive: Callable[[Weights], Weights]

    def __call__(
        self, agent: Any, weights: Weights, env: Environment, key: PRNGKeyArray, seen: Observation
    ) -> Array:
        return self.act(agent, self.derive(weights), env, key, seen)


class Noted[Value](NamedTuple):
    """What `iterate` or `learn` gives, with numbers for ``training.csv`` from `Agent.note`."""

    value: Value
    notes: Float[Array, "2 names"]
    """A sum and a count for each of `Agent.noted`, so that notes can be added."""


def when[Tree](due: Array, change: Callable[[Tree], Tree], value: Tree) -> Tree:
    """``change(value)`` if `due`, and else `value`.

    An accelerator works out both, as a branch would make it wait for the host.
    """
    if on_cpu():
        return jax.lax.cond(due, change, lambda same: same, value)
    return jax.tree.map(lambda new, old: jax.lax.select(due, new, old), change(value), value)


class Agent[State](Config):
    """Hyperparameters, and pure functions over one seed's training state.

    The host loop jits `train_chunk` and vmaps it over seeds. The iteration number is an argument
    and not part of the state, so it stays unbatched: branches on it remain branches, and replay
    writes remain in place.
    """

    prefix: ClassVar[str] = "agent."
    inputs: ClassVar[Inputs] = "vector"
    grows_with_width: ClassVar[tuple[str, ...]] = ("environments",)
    """Counts that ``preset=gpu`` multiplies by one factor: batches, and schedules in steps."""
    large_steps: ClassVar[bool] = False
    """Whether one seed's update fills a core's cache, so that seeds there take turns."""
    noted: ClassVar[tuple[str, ...]] = ()
    """The names of what it notes while it trains."""

    name: str
    environments: Count = 64
    """Episodes that run side by side."""

    @property
    @abc.abstractmethod
    def discrete(self) -> bool:
        """Whether this agent takes discrete actions, as opposed to continuous ones."""

    @property
    def steps_per_iteration(self) -> int:
        """Environment steps that one `iterate` takes."""
        return self.environments

    @property
    def steps_to_learn(self) -> int:
        """The environment steps after which the policy has first been updated."""
        return self.steps_per_iteration

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray, env: Environment, params: Params) -> State:
        """The whole training state: weights, optimiser, replay, environments and key."""

    @abc.abstractmethod
    def iterate(
        self, state: State, iteration: Array, env: Environment, params: Params
    ) -> State | Noted[State]:
        """Gather `steps_per_iteration` steps and learn from them."""

    def note(self, **values: ArrayLike) -> Array:
        """One measurement of some of `noted`."""
        if unknown := set(values) - set(self.noted):
            raise InputError(f"{type(self).__name__}.noted lacks {min(unknown)!r}")
        sums = jnp.array([values.get(name, 0.0) for name in self.noted], float)
        return jnp.stack([sums, jnp.array([name in values for name in self.noted], float)])

    def with_notes[Value](self, given: Value | Noted[Value], earlier: Array) -> Noted[Value]:
        """`given`, with any notes of its own added to the `earlier` ones."""
        if isinstance(given, Noted):
            return Noted(given.value, earlier + given.notes)
        return Noted(given, earlier)

    def train_chunk[Own](
        self, state: Own, start: ArrayLike, stop: ArrayLike, env: Environment, params: Params
    ) -> Own:
        """Run iterations `start` to `stop`. Where a run is cut into chunks changes nothing.

        A state that is `Noted` gathers the notes.
        """

        def one(index: Array, last: Noted[State]) -> Noted[State]:
            return self.with_notes(self.iterate(last.value, index, env, params), last.notes)

        end = jax.lax.fori_loop(start, stop, one, self.with_notes(state, self.note()))
        return end if isinstance(state, Noted) else end.value

    @abc.abstractmethod
    def weights(self, state: State) -> Weights:
        """The part of the state that `act` needs."""

    @abc.abstractmethod
    def act(
        self, weights: Weights, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        """The action for one observation, without exploration."""

    def finish(
        self, key: PRNGKeyArray, weights: Weights, env: Environment, params: Params
    ) -> Weights:
        """The selected weights, with anything that is derived from them once training ends."""
        return weights

    def policies(self) -> dict[str, Act]:
        """Each way to act that is scored on its own, by its name in the results."""
        return {self.name: type(self).act}
