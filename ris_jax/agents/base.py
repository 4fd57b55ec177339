"""What every agent provides, so that one host loop can train them all."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from ris_jax.environment import Environment, Inputs, Observation
from ris_jax.fields import Config, Count

type Act = Callable[[Agent, Any, Environment, PRNGKeyArray, Observation], Array]


class Agent(Config):
    """Hyperparameters, and pure functions over one seed's training state.

    The host loop jits `train_chunk` and vmaps it over seeds. The iteration number is an argument
    and not part of the state, so it stays unbatched: branches on it remain branches, and replay
    writes remain in place.
    """

    prefix: ClassVar[str] = "agent."
    inputs: ClassVar[Inputs] = "vector"
    grows_with_width: ClassVar[tuple[str, ...]] = ("environments",)
    """Counts that ``preset=gpu`` multiplies by one factor: batches, and schedules in steps."""

    name: str
    environments: Count = 64
    """Episodes that run side by side."""

    @property
    def discrete(self) -> bool:
        """Whether this agent takes discrete actions, as opposed to continuous ones."""
        raise NotImplementedError

    @property
    def steps_per_iteration(self) -> int:
        """Environment steps that one `iterate` takes."""
        return self.environments

    def init(self, key: PRNGKeyArray, env: Environment, params: Any) -> Any:
        """The whole training state: weights, optimiser, replay, environments and key."""
        raise NotImplementedError

    def iterate(self, state: Any, iteration: Array, env: Environment, params: Any) -> Any:
        """Gather `steps_per_iteration` steps and learn from them."""
        raise NotImplementedError

    def train_chunk(
        self, state: Any, start: ArrayLike, stop: ArrayLike, env: Environment, params: Any
    ) -> Any:
        """Run iterations `start` to `stop`. Where a run is cut into chunks changes nothing."""
        return jax.lax.fori_loop(
            start, stop, lambda index, carry: self.iterate(carry, index, env, params), state
        )

    def weights(self, state: Any) -> Any:
        """The part of the state that `act` needs: nested dicts of arrays."""
        raise NotImplementedError

    def act(
        self, weights: Any, env: Environment, key: PRNGKeyArray, observation: Observation
    ) -> Array:
        """The action for one observation, without exploration."""
        raise NotImplementedError

    def finish(self, key: PRNGKeyArray, weights: Any, env: Environment, params: Any) -> Any:
        """The selected weights, with anything that is derived from them once training ends."""
        return weights

    def policies(self) -> dict[str, Act]:
        """Each way to act that is scored on its own, by its name in the results."""
        return {self.name: type(self).act}
