"""The downlink's one environment. A policy is tested through the code that trains it."""

import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Environment, Observation, Policy, Timestep
from ris_jax.physics.channels import AnyChannels
from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.solvers import Design, Problem


class Source(Protocol):
    """What an episode needs of a scenario."""

    def snapshot(self, key: PRNGKeyArray) -> Draw: ...
    def problem(self, channels: AnyChannels) -> Problem: ...
    def deployed(self, draw: Draw, design: Design) -> Design: ...
    def formulated(self, discrete: bool) -> Formulation: ...


class State[View](NamedTuple):
    """An episode under way. One of a single step counts none."""

    draw: Draw
    view: View
    steps: Array | None


def environment(form: Formulation) -> Environment:
    """Its `params` are a `Source`."""
    return Environment(
        functools.partial(_reset, form.discrete),
        functools.partial(_step, form.discrete),
        form.actions(),
        one_step=form.steps is None,
        feature_names=form.feature_names(),
        action_names=form.action_names(),
    )


def follow(form: Formulation, policy: Policy, key: PRNGKeyArray, known: Problem) -> Design:
    """The design that `policy` holds at the end of an episode."""
    problem, written_out = known.reduced()

    def act[View](view: View, key: PRNGKeyArray) -> tuple[View, Design]:
        design = form.decode(problem, view, policy(key, Observation(form.observe(problem, view))))
        return form.remember(view, design), design

    view_key, key = jax.random.split(key)
    view, keys = form.view(view_key, problem), jax.random.split(key, form.steps or 1)
    if form.steps:
        view, _ = jax.lax.scan(lambda view, key: (act(view, key)[0], None), view, keys[:-1])
    return written_out(act(view, keys[-1])[1])


@functools.partial(jax.jit, static_argnums=0)
def _reset(discrete: bool, key: PRNGKeyArray, source: Source) -> tuple[State, Observation]:
    form = source.formulated(discrete)
    draw, view_key = form.training_draw(key, source.snapshot)
    problem, _ = source.problem(draw.known).reduced()
    view, steps = form.view(view_key, problem), None if form.steps is None else jnp.zeros((), int)
    return State(draw, view, steps), Observation(form.observe(problem, view))


@functools.partial(jax.jit, static_argnums=0)
def _step(
    discrete: bool, key: PRNGKeyArray, state: State, action: Array, source: Source
) -> tuple[State, Timestep]:
    form, (draw, view, steps) = source.formulated(discrete), state
    problem, written_out = source.problem(draw.known).reduced()
    design = form.decode(problem, view, action)
    if draw.estimate is None:
        reward = form.reward(problem, design)
    else:
        reward = form.reward(source.problem(draw.true), source.deployed(draw, written_out(design)))
    view = form.remember(view, design)
    seen = Observation(form.observe(problem, view))
    if steps is None or form.steps is None:
        return State(draw, view, None), Timestep(seen, reward, jnp.array(True), jnp.array(False))
    out_of_time = steps + 1 >= form.steps
    return State(draw, view, steps + 1), Timestep(seen, reward, jnp.array(False), out_of_time)
