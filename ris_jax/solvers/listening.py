"""Methods that see no channel: they probe, hear the answers, and then design."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int, PRNGKeyArray

from ris_jax.fields import InputError
from ris_jax.physics import Cascade, complex_normal
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.mixtures import probe_row
from ris_jax.solvers.ascent import Stopping
from ris_jax.solvers.focusing import leaning_starts
from ris_jax.solvers.joint import optimise, or_better, refine
from ris_jax.solvers.problem import Problem
from ris_jax.solvers.racing import race
from ris_jax.surfaces import Design
from ris_jax.surfaces.base import Setting

STARTS = 4

type Options = Mapping[str, tuple[float, ...]]
"""Values in order for each of a method's settings. The search begins in the middle."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Sounding:
    """What every method is told. No draw decides it."""

    problem: Problem
    """Its channels are zeros, which give the sizes."""
    probes: int = dataclasses.field(metadata={"static": True})
    noise: Float[Array, ""]
    """The variance of each entry of an answer, which is scaled as a problem's channels are."""
    stopping: Stopping
    frame_rounds: int | None = dataclasses.field(default=None, metadata={"static": True})
    """Where users move, the rounds that a frame leaves for solving."""
    grid: tuple[int, int] = dataclasses.field(default=(1, 1), metadata={"static": True})
    """A surface's columns and rows."""

    @property
    def views(self) -> int:
        """Sets of coefficients in a probe: one for all users, or one each."""
        return jax.eval_shape(lambda: self.coefficients(self.blank)).shape[1]

    def solve(self, channels: AnyChannels) -> Design:
        """The best design if these channels were true."""
        problem = self.problem._replace(channels=channels)
        if self.frame_rounds is None:
            return solved(problem, self.stopping)
        return quickly_solved(problem, self.frame_rounds)

    @property
    def blank(self) -> Setting:
        """The surfaces switched off."""
        return jnp.zeros(self.problem.surface.shape(*self.problem.surface_shape), complex)

    def realised(self, raw: Setting) -> Setting:
        """What the hardware makes of any numbers in a setting's shape."""
        if jnp.size(raw) != (blank := self.blank).size:
            raise InputError(f"a probe has the shape {blank.shape}, not {jnp.shape(raw)}")
        raw = jnp.asarray(raw, complex).reshape(blank.shape)
        return self.problem.project(self.problem.spread_precoder, raw)

    def aimed(self, wanted: Complex[Array, "surfaces #users elements"]) -> Setting:
        """Raw numbers from the coefficients that the users want."""
        (users, antennas), (surfaces, _, elements) = (
            self.problem.channels.direct.shape,
            wanted.shape,
        )
        wanted = jnp.broadcast_to(wanted, (surfaces, users, elements))
        beams = jnp.zeros((surfaces, antennas), wanted.dtype)
        return self.problem.mounted.aim(self.problem.channels, beams, wanted)

    def coefficients(self, reflection: Setting) -> Complex[Array, "surfaces views elements"]:
        """What the users see of a setting: one view for all, or one each."""
        return self.problem.mounted.coefficients(reflection, len(self.problem.channels.direct))

    def rows(self, reflections: Array) -> Complex[Array, "users probes paths"]:
        """User k's answers are ``rows[k] @ stacked(channels)[k]``, plus noise."""
        rows = jax.vmap(lambda one: probe_row(self.coefficients(one)), out_axes=1)(reflections)
        return jnp.broadcast_to(rows, (len(self.problem.channels.direct), *rows.shape[1:]))

    def unstacked(self, paths: Complex[Array, "users paths antennas"]) -> Cascade:
        """The inverse of `stacked`."""
        cascaded = paths[:, 1:].reshape(len(paths), *self.problem.surface_shape, -1)
        return Cascade(paths[:, 0], cascaded.swapaxes(0, 1))


def stacked(channels: Cascade) -> Complex[Array, "users paths antennas"]:
    """Each user's direct row, and under it the row through each element."""
    through = jax.lax.collapse(channels.cascaded.swapaxes(0, 1), 1, 3)
    return jnp.concatenate([channels.direct[:, None], through], 1)


class Heard(NamedTuple):
    """The probes so far, and zeros in place of those to come."""

    reflections: Array
    answers: Complex[Array, "probes users antennas"]
    sent: Int[Array, ""]


@dataclasses.dataclass(frozen=True)
class Listener(abc.ABC):
    """A method for pilots. Only `estimate` has no default. Its memory is `Heard`, or its own."""

    options: ClassVar[Options] = {}
    """Values to try for each of its `settings`. A run picks the best on training draws."""

    sounding: Sounding
    key: PRNGKeyArray
    """The same on every draw."""
    prior: Any = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_node(
            cls,
            lambda own: ((own.sounding, own.key, own.prior, own.settings), None),
            lambda _, parts: cls(*parts),
        )

    def learn(self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Cascade]) -> Any:
        """The `prior`, as any pytree of arrays, from training draws. It is called once."""
        return None

    def tuned(self, settings: Mapping[str, Any]) -> Self:
        """With these values of its `options`. It is called once for a batch of draws."""
        return dataclasses.replace(self, settings=settings)

    def start(self) -> Any:
        """The memory before any probe."""
        problem, probes = self.sounding.problem, self.sounding.probes
        reflections = jnp.zeros((probes, *self.sounding.blank.shape), complex)
        answers = jnp.zeros((probes, *problem.channels.direct.shape), complex)
        return Heard(reflections, answers, jnp.zeros((), int))

    def spends(self, heard: Any) -> int | Array:
        """How many probes this frame gets: where users move, any number up to the sounding's."""
        return self.sounding.probes

    def age(self, heard: Any, design: Design) -> Any:
        """The memory at the start of the next frame. By default it forgets all."""
        return self.start()

    def probe(self, key: PRNGKeyArray, heard: Any) -> Setting:
        """Numbers that the hardware makes the next probe of: random, and alike on every draw."""
        problem = self.sounding.problem
        return problem.surface.random(
            jax.random.fold_in(self.key, heard.sent), problem.surface_shape
        )

    def hear(self, heard: Any, reflection: Setting, answer: Array) -> Any:
        """The memory after the answer to a probe with this reflection."""
        reflections, answers, sent = heard
        return Heard(reflections.at[sent].set(reflection), answers.at[sent].set(answer), sent + 1)

    @abc.abstractmethod
    def estimate(self, heard: Any) -> AnyChannels:
        """The channels that the answers suggest."""

    def design(self, key: PRNGKeyArray, heard: Any) -> Design:
        """The best design if the estimate were true."""
        estimate = jax.tree.map(lambda link: jnp.asarray(link, complex), self.estimate(heard))
        return self.sounding.solve(estimate)


def converse(key: PRNGKeyArray, true: Problem, listener: Listener, on_host: bool = False) -> Design:
    """The listener's design for one draw. Nothing else passes between it and the channels."""
    heard = exchange(key, true, listener, listener.start(), listener.sounding.probes, on_host)
    return listener.design(jax.random.split(key, 3)[2], heard)


def exchange(
    key: PRNGKeyArray,
    true: Problem,
    listener: Listener,
    memory: Any,
    probes: int | Array,
    on_host: bool = False,
) -> Any:
    """`memory` after so many probes and their answers."""
    sounding, (noise_key, probe_key, _) = listener.sounding, jax.random.split(key, 3)
    shape = sounding.probes, *true.channels.direct.shape
    errors = jnp.sqrt(sounding.noise) * complex_normal(noise_key, shape)
    keys = jax.random.split(probe_key, sounding.probes)

    def one(number: int | Array, memory: Any) -> Any:
        reflection = sounding.realised(listener.probe(keys[number], memory))
        return listener.hear(memory, reflection, true.link(reflection).h + errors[number])

    if on_host:
        return functools.reduce(lambda memory, number: one(number, memory), range(probes), memory)
    return jax.lax.fori_loop(0, probes, one, memory)


@functools.partial(jax.jit, static_argnames="rounds")
def quickly_solved(estimate: Problem, rounds: int) -> Design:
    """The best of a few `leaning_starts`, refined."""
    starts = leaning_starts(estimate, STARTS)
    best = jax.vmap(estimate.merit)(starts).argmax()
    return refine(estimate, jax.tree.map(lambda leaf: leaf[best], starts), rounds)


@jax.jit
def solved(estimate: Problem, stopping: Stopping, *own: Design) -> Design:
    """The best of `ao`'s climbs from a few `leaning_starts`, and from any `own` designs."""

    def climb(start: Design, effort: Array) -> tuple[Array, Design]:
        design = optimise(estimate, start, stopping).design
        return estimate.merit(design), design

    starts = leaning_starts(estimate.relaxed(), STARTS)
    starts = jax.tree.map(lambda many, *few: jnp.stack([*many, *few]), starts, *own)
    best = race(climb, starts, [(None, 1.0)])
    return or_better(estimate, best, own, stopping)
