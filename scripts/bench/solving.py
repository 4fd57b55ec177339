"""Alternating optimisation on the same mmWave draws. A unit is one draw."""

from typing import Any

import jax
import numpy as np
import torch
from jax.tree_util import Partial

from ris_jax.experiments import evaluation
from ris_jax.experiments.config import build_scenario
from ris_jax.experiments.sharding import replicate, spread
from ris_jax.physics import random_reflection
from scripts.bench import in_torch
from scripts.bench.harness import Work

DRAWS, PYMANOPT_DRAWS = 64, 16


def solve(side: str, peer: str, elements: int, draws: int, same_rate: bool = False) -> Work:
    """All sides start from the same phases, and the peers stop at `ao`'s usual relative gain.

    pymanopt ends at a lower rate. With `same_rate`, `ao` stops once its mean is at least that.
    """
    scenario = build_scenario({"elements": elements})
    if side == "ours" and not same_rate:
        return method(scenario, "ao", draws)
    chunk = evaluation.load_chunk(scenario, jax.random.key(0), np.arange(draws))
    _, bs_ris, ris_user = jax.device_get(
        jax.jit(jax.vmap(scenario.problem))(chunk.problems.true).channels
    )
    starts = jax.vmap(lambda key: random_reflection(key, (2, elements)))(chunk.design_keys)
    links = (
        bs_ris.reshape(draws, 2 * elements, -1),
        ris_user.swapaxes(1, 2).reshape(draws, scenario.users, -1),
        np.asarray(starts).reshape(draws, -1),
    )
    stopping = scenario.solver_rounds, scenario.solver_tolerance

    tensors = [torch.tensor(link) for link in links] if side == "torch" else []

    def run_peer() -> Any:
        if peer == "torch":
            return in_torch.ao(*tensors, *stopping).cpu().numpy()
        # Imported late, because GPU images lack pymanopt.
        from scripts.bench import in_pymanopt

        return [in_pymanopt.ao(*one, *stopping) for one in zip(*links, strict=True)]

    if side == peer:
        return Work(run_peer, draws, lambda: np.mean(run_peer()))
    target = np.mean(run_peer())
    tolerances = scenario.solver_tolerance * 2.0 ** np.arange(12, -1, -1)
    tries = (method(scenario.replace(solver_tolerance=one), "ao", draws) for one in tolerances)
    return next(work for work in tries if work.check() >= target)


def method(scenario: Any, name: str, draws: int) -> Work:
    """One of the scenario's baselines, as ``ris-jax solve`` runs it."""
    chunk = spread(evaluation.load_chunk(scenario, jax.random.key(0), np.arange(draws)))
    metric, way = scenario.metrics[0].name, Partial(scenario.methods()[name])
    scenario = replicate(scenario, draws)

    designs = None

    def run() -> None:
        nonlocal designs
        designs = jax.block_until_ready(evaluation.design(way, scenario, chunk))

    def rate() -> float:
        if designs is None:
            run()
        return np.mean(evaluation.score(scenario, chunk, designs)[metric])

    return Work(run, draws, rate)
