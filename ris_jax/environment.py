"""The protocol between scenarios and agents."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
from jaxtyping import Array, Bool, Complex, Float, PRNGKeyArray


class Discrete(NamedTuple):
    """One choice from each of several sets; an action is int32 ``[len(sizes)]``."""

    sizes: tuple[int, ...]


class Continuous(NamedTuple):
    """An action is float ``[size]`` within [-1, 1]."""

    size: int


class Probing(NamedTuple):
    """How an environment follows a `Strategy`."""

    probes: int
    views: int
    """Sets of coefficients in a probe: one for all users, or one each."""
    example: Callable[[PRNGKeyArray, Any], tuple[Array, Array]]
    """From a key and the params, a training draw's direct link and cascade."""
    frames: int | None = None
    """Where users move, the length of an episode. A step is then one frame: its action is a
    strategy with its memory, and its observation's features are the next memory."""


class Briefing(NamedTuple):
    """All that a policy with memory sees before it probes. No draw decides it."""

    priorities: Float[Array, " users"]
    noise: Float[Array, ""]
    """The variance of each entry of an answer."""
    gain: Float[Array, ""]
    """Answers, examples and guesses are physical channels times this."""


class Guess(NamedTuple):
    """What a policy makes of its probes."""

    wanted: Complex[Array, "surfaces users elements"]
    direct: Complex[Array, "users antennas"]
    cascaded: Complex[Array, "surfaces users elements antennas"]
    settings: Float[Array, "users 4"]
    """Logits of the share of power, the regard, the allowance for errors and the power level."""


class Strategy[Memory](NamedTuple):
    """A policy with memory, as functions of that memory."""

    start: Callable[[], Memory]
    probe: Callable[[Memory], Array]
    """Gives what each user wants of each element."""
    hear: Callable[[Memory, Array, Array], Memory]
    """Takes the coefficients that the hardware made of that, and the answer."""
    decide: Callable[[Memory], Guess]
    refine: int = 0
    """Rounds of the solver's step on the policy's own guess."""
    age: Callable[[Memory], Memory] | None = None
    """Where users move, from the end of one frame to the start of the next."""


type Params = Any
"""What an environment is stepped with. Agents pass it on and never look inside."""
type Inputs = Literal["vector", "nodes"]


class Nodes(NamedTuple):
    """Features in rows and columns of no fixed size or order. An action has values at each node."""

    nodes: Float[Array, "rows columns features"]
    row_ties: Float[Array, "rows kinds columns columns"]
    """How strongly, from 0 to 1, two nodes of one row bear on each other."""
    column_ties: Float[Array, "columns kinds rows rows"]


class Observation(NamedTuple):
    """What an agent sees. `allowed` masks discrete choices, one set after another."""

    features: Any
    """A vector, or for an agent that climbs the reward's gradient, `Nodes` or a `Briefing`."""
    allowed: Bool[Array, " choices"] | None = None


class Timestep(NamedTuple):
    """The outcome of one action. A time limit truncates: agents bootstrap through it."""

    observation: Observation
    reward: Float[Array, ""]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]


class Environment(NamedTuple):
    """Pure functions for one episode, and their static description.

    ``reset(key, params)`` gives ``(state, observation)`` and ``step(key, state, action, params)``
    gives ``(state, timestep)``. `params` is the scenario itself. `step` never resets.
    """

    reset: Callable[[PRNGKeyArray, Params], tuple[Any, Observation]]
    step: Callable[[PRNGKeyArray, Any, Any, Params], tuple[Any, Timestep]]
    actions: Discrete | Continuous
    one_step: bool = False
    """Every step terminates, so agents need no next observation and no target network."""
    feature_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()
    """A name for each discrete choice, one set after another, or for each continuous action."""
    probing: Probing | None = None
    """If it is there, `actions` has no values, and an action is a `Strategy` instead."""

    def blank_observation(self, params: Params) -> Observation:
        """Zeros in the shape of an observation, found without running `reset`."""
        _, shapes = jax.eval_shape(lambda: self.reset(jax.random.key(0), params))
        return jax.tree.map(lambda shape: jax.numpy.zeros(shape.shape, shape.dtype), shapes)


type Policy = Callable[[PRNGKeyArray, Observation], Any]
"""A trained agent as a function from a key and one observation to one action."""
