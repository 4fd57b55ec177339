"""Pilots in place of channels: the environment of a policy with memory, and the baselines."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import (
    Briefing,
    Continuous,
    Environment,
    Observation,
    Probing,
    Strategy,
    Timestep,
)
from ris_jax.fields import InputError
from ris_jax.physics import Cascade
from ris_jax.scenarios.base import WithPrior, per_draw_until_converged
from ris_jax.scenarios.downlink.cell import Cell
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.methods import as_design
from ris_jax.solvers import Design, Problem, Stopping
from ris_jax.solvers.ascent import keep_better
from ris_jax.solvers.estimators import Blind, DesignedLmmse, Lmmse
from ris_jax.solvers.listening import Listener, Options, converse, solved
from ris_jax.solvers.precoders import for_estimate
from ris_jax.surfaces import Surface
from ris_jax.surfaces.base import Setting

MAX_PROBES = 1024
FIXED_BY_POLICY = ("surfaces", "antennas", "elements")


def check_fields(fields: Mapping[str, Any], surface: Surface) -> None:
    """Refuse a scenario's fields where they do not go with its pilots."""
    pilots, users, block = fields["pilots"], fields["users"], fields["block_symbols"]
    if pilots % users:
        raise InputError(
            f"scenario.pilots={pilots} is no multiple of the {users} users, and a probe takes one "
            "symbol for each"
        )
    if pilots > MAX_PROBES * users:
        raise InputError(
            f"scenario.pilots={pilots} is past the limit of {MAX_PROBES} for each user"
        )
    if block and pilots >= block:
        raise InputError(
            f"scenario.pilots={pilots} fills the block of scenario.block_symbols={block}, and "
            "leaves none for data"
        )
    if fields["uplink_power_dbm"] is None:
        raise InputError("scenario.pilots needs scenario.uplink_power_dbm; no value is assumed")
    if surface.needs_hops or surface.binds_precoder:
        raise InputError(
            f"surface={surface.name} needs bs_ris and ris_user apart, and scenario.pilots reveal "
            "only their product"
        )
    reasons = {
        "csi_error": "the pilots decide the error",
        "fixed_channel": "its statistics would give the channel away",
    }
    for name in filter(fields.get, reasons):
        raise InputError(f"scenario.{name} does not go with scenario.pilots: {reasons[name]}")
    if fields["formulation"] not in ("structured", "equivariant"):
        raise InputError("scenario.formulation does not apply with scenario.pilots")


def check_informed(pilots: bool, own: Mapping[str, Any]) -> None:
    """Refuse a user's method that needs another kind of knowledge than there is."""
    for name, method in own.items():
        listens = isinstance(method, type) and issubclass(method, Listener)
        if listens and not pilots:
            raise InputError(f"methods: {name} needs scenario.pilots")
        if pilots and not listens:
            raise InputError(
                f"methods: {name} would see the channels; with scenario.pilots write a Listener "
                "(docs/pilots.md)"
            )
        if listens and inspect.isabstract(method):
            raise InputError(f"methods: {name} must define estimate")


def environment(source: Cell) -> Environment:
    """One step, whose action is a whole `Strategy`. Its `params` are a `Cell`."""
    probing = Probing(source.sounding.probes, source.sounding.views, _example)
    return Environment(_reset, _step, Continuous(0), one_step=True, probing=probing)


def briefing(source: Cell) -> Observation:
    """What a policy is told."""
    sounding = source.sounding
    priorities = sounding.problem.priorities
    return Observation(Briefing(priorities / priorities.mean(), sounding.noise, source.gain))


class Following(Listener):
    """A policy's `Strategy`, which is its `prior`, as a listener."""

    @override
    def start(self) -> Any:
        return self.prior.start()

    @override
    def probe(self, key: PRNGKeyArray, heard: Any) -> Setting:
        return self.sounding.aimed(self.prior.probe(heard))

    @override
    def hear(self, heard: Any, reflection: Setting, answer: Array) -> Any:
        return self.prior.hear(heard, self.sounding.coefficients(reflection), answer)

    @override
    def age(self, heard: Any, design: Design) -> Any:
        return self.prior.age(heard)

    @override
    def estimate(self, heard: Any) -> Cascade:
        guess = self.prior.decide(heard)
        return Cascade(guess.direct, guess.cascaded)

    @override
    def design(self, key: PRNGKeyArray, heard: Any) -> Design:
        wanted, direct, cascaded, settings = self.prior.decide(heard)
        problem = self.sounding.problem._replace(channels=Cascade(direct, cascaded))

        def precoded(setting: Setting) -> tuple[Array, Design]:
            design = for_estimate(problem, setting, problem.link(setting).h, settings)
            return problem.merit(design), design

        best = precoded(self.sounding.realised(self.sounding.aimed(wanted)))
        if problem.objective.counts_elements:
            best = keep_better(precoded(self.sounding.blank), best)
        design = best[1]
        if not self.prior.refine:
            return design
        # The allowance for errors stays, as weaker channels.
        trust = jnp.exp(-settings[:, 2:3] / 2)
        weaker = Cascade(direct * trust, cascaded * trust[..., None])
        return solved(problem._replace(channels=weaker), Stopping(self.prior.refine), design)


@functools.cache
def refining(act: Callable[..., Any], rounds: int) -> Callable[..., Any]:
    """An agent's way to act, with so many rounds of refinement."""
    return lambda *arguments: act(*arguments)._replace(refine=rounds)


def follow(source: Cell, strategy: Strategy, key: PRNGKeyArray, draw: Draw) -> Design:
    """The design that a policy reaches on one draw."""
    return converse(key, source.problem(draw.true), Following(source.sounding, key, strategy))


def learned[Own: Listener](kind: type[Own], source: Cell, key: PRNGKeyArray) -> Own:
    """A listener with its prior."""
    own_key, draw_key = jax.random.split(key)
    listener = kind(source.sounding, own_key)
    prior = listener.learn(draw_key, lambda key: Cascade(*_example(key, source)))
    return dataclasses.replace(listener, prior=prior)


def listening(build: Callable[[Any, PRNGKeyArray], Listener], options: Options) -> WithPrior:
    """The method whose listener `build` makes from the scenario."""
    return WithPrior(build, listen, options)


def call_listener(
    listener: Listener, key: PRNGKeyArray, true: Problem, on_host: bool = False
) -> Design:
    """`converse`, with the design checked."""
    return as_design(type(listener).__name__, converse(key, true, listener, on_host), true)


def listen(
    listener: Listener, settings: Mapping[str, Array], source: Cell, keys: Array, draws: Draw
) -> Design:
    """Its designs for a batch of draws."""
    listener = listener.tuned(settings)

    def one(source: Cell, key: PRNGKeyArray, draw: Draw) -> Design:
        return call_listener(listener, key, source.problem(draw.true))

    return per_draw_until_converged(one)(source, keys, draws)


KINDS: dict[str, type[Listener]] = {"blind": Blind, "lmmse": Lmmse, "lmmse_designed": DesignedLmmse}
LISTENERS = {name: listening(functools.partial(learned, kind), {}) for name, kind in KINDS.items()}


def _example(key: PRNGKeyArray, params: Cell) -> tuple[Array, Array]:
    direct, cascaded = params.problem(params.snapshot(key).true).channels.as_cascade()
    return direct, cascaded


def _reset(key: PRNGKeyArray, source: Cell) -> tuple[Draw, Observation]:
    return source.snapshot(key), briefing(source)


def _step(key: PRNGKeyArray, draw: Draw, strategy: Strategy, source: Cell) -> tuple[Draw, Timestep]:
    problem = source.problem(draw.true)
    reward = problem.objective.guide(problem.report(follow(source, strategy, key, draw)))
    return draw, Timestep(briefing(source), reward, jnp.array(True), jnp.array(False))
