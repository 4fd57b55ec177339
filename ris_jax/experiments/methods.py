"""The rows of an experiment's table, under the names that they have in its results."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from ris_jax.agents.base import Weights
from ris_jax.compiling import brief, side_by_side
from ris_jax.experiments.designs import read_designs
from ris_jax.experiments.evaluation import Chunk, each_seed, policy_method
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.memory import require_room, tree_bytes
from ris_jax.experiments.tuning import best_settings
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Kind, Method, Scenario, WithPrior
from ris_jax.scenarios.downlink import Downlink, Draw, pilots, tracking
from ris_jax.scenarios.downlink.methods import call_solver, own_method
from ris_jax.solvers import Design, Problem

REFINED, UNREFINED = "_refined", "_unrefined"
ALSO_REFINED = ("matched", "equal_shares")
"""Baselines that are a start for the same step as an agent's design is."""

type OnHost = Callable[[Chunk, slice], tuple[Any, float]]
"""A chunk's solutions, padding included, and the seconds that they took, without compiling."""


class Row(NamedTuple):
    """One method."""

    kind: Kind
    ways: Sequence[Partial | OnHost]
    """One for each of its seeds."""
    settings: Mapping[str, float] | None = None
    """Those that tuning gave it."""


def table_rows(experiment: Experiment, weights: Weights | None = None) -> dict[str, Row]:
    """Each way for the agent to act, then the baselines, the user's solvers and imported designs.

    With ``refine`` an agent's name is its refined design.
    """
    scenario, agent, settings = experiment
    rows = {}
    if agent and weights is not None:
        seeds = each_seed(weights)
        for name, act in agent.policies().items():
            rows[name] = own = Row("agent", [policy_method(act, agent, one) for one in seeds])
            if settings.refine and isinstance(scenario, Downlink) and scenario.pilots:
                act = pilots.refining(act, settings.refine)
                rows[name] = Row("agent", [policy_method(act, agent, one) for one in seeds])
                rows[name + UNREFINED] = own
            elif settings.refine:
                rows[name], rows[name + UNREFINED] = _refined(own, settings.refine), own
    names, methods = experiment.baselines, scenario.methods()
    ready = side_by_side(lambda one: _ready(experiment, scenario.kind_of(one), methods[one]), names)
    for name, row in zip(names, ready, strict=True):
        rows[name] = row
        if settings.refine and name in ALSO_REFINED:
            rows[name + REFINED] = _refined(rows[name], settings.refine)
    if isinstance(scenario, Downlink):
        for name, solver in experiment.own_solvers.items():
            rows[name] = _own_row(experiment, solver)
        for name, designs in imported_designs(experiment).items():
            while name in rows:
                name += "_imported"
            rows[name] = Row("imported", [functools.partial(_stored, designs)])
    return rows


def imported_designs(experiment: Experiment) -> Mapping[str, Design]:
    """Those of ``designs``, by name."""
    scenario, path = experiment.scenario, experiment.settings.designs
    if not path or not isinstance(scenario, Downlink):
        return {}
    return read_designs(path, scenario, experiment.sample_count)


def check_scorable(experiment: Experiment) -> None:
    """Refuse, without compiling, designs that do not fit their draws or cannot fit in memory."""
    scenario, agent, settings = experiment
    rows = len(imported_designs(experiment)) + len(experiment.baselines)
    rows += len(experiment.own_solvers) + (1 + bool(settings.refine)) * len(
        agent.policies() if agent else ()
    )
    if experiment.sample_count == 1 or not scenario.methods():
        return

    def one_solution() -> Any:
        keys = jax.random.split(jax.random.key(0), 1)
        return next(iter(scenario.methods().values()))(
            scenario, keys, jax.vmap(scenario.draw)(keys)
        )

    if isinstance(scenario, Downlink):
        shape = scenario.surface.shape(scenario.surfaces, scenario.elements)
        each = 8 * (int(np.prod(shape)) + scenario.antennas * scenario.users)
        each *= scenario.frames or 1
    else:
        each = tree_bytes(jax.eval_shape(one_solution))
    each += 4 * settings.seeds * len(scenario.metrics)
    require_room(
        experiment.sample_count * rows * each,
        "the solutions need",
        "lower samples or name fewer methods",
    )


def _ready(experiment: Experiment, kind: Kind, method: Method) -> Row:
    if not isinstance(method, WithPrior):
        return Row(kind, [Partial(method)])
    scenario, key = experiment.scenario, experiment.prior_key
    prior = jax.device_get(_learn(Partial(method.learn), scenario, key))
    tuning_key = jax.random.fold_in(key, 2**16)
    settings = best_settings(method, prior, scenario, tuning_key, experiment.sample_count)
    shown = {name: float(str(value)) for name, value in settings.items()}
    return Row(kind, [Partial(method.apply, prior, settings)], shown)


@brief
def _learn(learn: Partial, scenario: Scenario, key: Array) -> Any:
    return learn(scenario, key)


def _refined(row: Row, rounds: int) -> Row:
    return row._replace(ways=[Partial(_then_refine, way, rounds) for way in row.ways])


def _then_refine(
    method: Partial, rounds: int, scenario: Downlink, keys: Array, draws: Draw
) -> Design:
    return jax.vmap(scenario.regime.refine, (0, 0, None))(
        draws, method(scenario, keys, draws), rounds
    )


def _own_row(experiment: Experiment, solver: Any) -> Row:
    """Compiled if JAX can trace it, and otherwise called draw by draw with NumPy arrays."""
    scenario: Any = experiment.scenario
    if not scenario.pilots:
        method = scenario.regime.lifted(own_method(solver))
    elif scenario.frames:
        method = tracking.tracking(solver)
    else:
        method = pilots.listening(functools.partial(pilots.learned, solver), solver.options)

    def traced(scenario: Downlink) -> Design:
        keys = jax.random.split(jax.random.key(0), 1)
        return method(scenario, keys, jax.vmap(scenario.draw)(keys))

    try:
        jax.eval_shape(traced, scenario)
    except InputError:
        raise
    # Libraries fail on a tracer in many ways. A fault of the solver's own shows again on the host.
    except Exception as error:
        if scenario.frames or getattr(solver, "options", None):
            raise InputError(
                f"methods: JAX must be able to trace {solver.__name__}, if it has options or users "
                f"move: {error!s:.200}"
            ) from error
        on_host = functools.partial(call_solver, solver)
        if scenario.pilots:
            listener = pilots.learned(solver, scenario, experiment.prior_key)
            on_host = functools.partial(pilots.call_listener, listener, on_host=True)
        return Row("solver", [functools.partial(_draw_by_draw, scenario, on_host)])
    return _ready(experiment, "solver", method)


def _draw_by_draw(
    scenario: Downlink, solve: Callable[[Array, Problem], Design], chunk: Chunk, rows: slice
) -> tuple[Design, float]:
    draws, designs, seconds = jax.device_get(chunk.problems), [], 0.0
    for row in range(rows.stop - rows.start):
        draw, key = jax.tree.map(lambda leaf: leaf[row], draws), chunk.design_keys[row]  # noqa: B023
        problem = scenario.problem(draw.known)
        channels = jax.tree.map(lambda link: np.array(link, np.complex128), problem.channels)
        problem = problem._replace(channels=channels, weights=np.array(problem.weights, float))
        start = time.perf_counter()
        design = solve(jax.device_put(key, jax.local_devices()[0]), problem)
        seconds += time.perf_counter() - start
        designs.append(scenario.deployed(draw, design))
    stacked = jax.tree.map(lambda *each: np.stack(each), *designs)
    return _stored(stacked, chunk, slice(0, len(designs)))[0], seconds


def _stored(designs: Design, chunk: Chunk, rows: slice) -> tuple[Design, float]:
    padded = np.minimum(rows.start + np.arange(len(chunk.score_keys)), rows.stop - 1)
    return jax.tree.map(lambda leaf: leaf[padded], designs), np.nan
