"""Methods that see no channel: they probe, hear the answers, and then design."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int, PRNGKeyArray

from ris_jax.fields import InputError
from ris_jax.physics import Cascade, complex_normal
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.mixtures import probe_row
from ris_jax.solvers.ascent import Stopping, keep_better
from ris_jax.solvers.focusing import leaning_starts
from ris_jax.solvers.joint import optimise
from ris_jax.solvers.problem import Problem
from ris_jax.solvers.racing import race
from ris_jax.solvers.unoptimised import no_ris
from ris_jax.surfaces import Design
from ris_jax.surfaces.base import Setting

STARTS = 4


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

    sounding: Sounding
    key: PRNGKeyArray
    """The same on every draw."""
    prior: Any = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_node(
            cls,
            lambda own: ((own.sounding, own.key, own.prior), None),
            lambda _, parts: cls(*parts),
        )

    def learn(self, key: PRNGKeyArray, draw: Callable[[PRNGKeyArray], Cascade]) -> Any:
        """The `prior`, as any pytree of arrays, from training draws. It is called once."""
        return None

    def start(self) -> Any:
        """The memory before any probe."""
        problem, probes = self.sounding.problem, self.sounding.probes
        reflections = jnp.zeros((probes, *self.sounding.blank.shape), complex)
        answers = jnp.zeros((probes, *problem.channels.direct.shape), complex)
        return Heard(reflections, answers, jnp.zeros((), int))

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
        return solved(self.sounding.problem._replace(channels=estimate), self.sounding.stopping)


def converse(key: PRNGKeyArray, true: Problem, listener: Listener, on_host: bool = False) -> Design:
    """The listener's design for one draw. Nothing else passes between it and the channels."""
    sounding, (noise_key, probe_key, design_key) = listener.sounding, jax.random.split(key, 3)
    shape = sounding.probes, *true.channels.direct.shape
    errors = jnp.sqrt(sounding.noise) * complex_normal(noise_key, shape)

    def exchange(memory: Any, inputs: tuple[PRNGKeyArray, Array]) -> tuple[Any, None]:
        reflection = sounding.realised(listener.probe(inputs[0], memory))
        return listener.hear(memory, reflection, true.link(reflection).h + inputs[1]), None

    memory, inputs = listener.start(), (jax.random.split(probe_key, sounding.probes), errors)
    if on_host:
        for one in zip(*inputs, strict=True):
            memory, _ = exchange(memory, one)
    else:
        memory, _ = jax.lax.scan(exchange, memory, inputs)
    return listener.design(design_key, memory)


@jax.jit
def solved(estimate: Problem, stopping: Stopping, *own: Design) -> Design:
    """The best of `ao`'s climbs from a few `leaning_starts`, and from any `own` designs."""

    def climb(start: Design, effort: Array) -> tuple[Array, Design]:
        design = optimise(estimate, start, stopping).design
        return estimate.merit(design), design

    starts = leaning_starts(estimate.relaxed(), STARTS)
    starts = jax.tree.map(lambda many, *few: jnp.stack([*many, *few]), starts, *own)
    best = race(climb, starts, [(None, 1.0)])
    for design in own:
        best = keep_better((estimate.merit(design), design), best)
    if estimate.objective.counts_elements:
        off = no_ris(estimate, stopping)
        best = keep_better((estimate.merit(off), off), best)
    return best[1]
