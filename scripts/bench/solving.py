"""Alternating optimisation on the same mmWave draws. A unit is one draw."""

from typing import Any

import jax
import numpy as np
import pymanopt
import torch
from jax.tree_util import Partial

from ris_jax.experiments import evaluation
from ris_jax.experiments.config import build_scenario
from ris_jax.experiments.sharding import replicate, spread
from ris_jax.solvers import alternating
from scripts.bench.harness import Work

DRAWS, PYMANOPT_DRAWS = 64, 16
PHASE_ITERATIONS, PRECODER_ITERATIONS = 5, 3


def solve(side: str, peer: str, elements: int, draws: int) -> Work:
    """All sides start from the same phases, and the peers stop at `ao`'s usual relative gain.

    pymanopt ends at a lower rate, so beside it `ao` stops once its mean rate is at least that.
    """
    scenario = build_scenario({"elements": elements})
    chunk = evaluation.load_chunk(scenario.problems, jax.random.key(0), np.arange(draws))
    _, bs_ris, ris_user = jax.device_get(jax.jit(jax.vmap(scenario.known))(chunk.problems).channels)
    starts = jax.vmap(lambda key: alternating.random_reflection(key, (2, elements)))(
        chunk.design_keys
    )
    links = (
        bs_ris.reshape(draws, 2 * elements, -1),
        ris_user.swapaxes(1, 2).reshape(draws, scenario.users, -1),
        np.asarray(starts).reshape(draws, -1),
    )
    stopping = scenario.solver_rounds, scenario.solver_tolerance

    def run_peer() -> Any:
        if peer == "torch":
            return in_torch(*map(torch.tensor, links), *stopping).numpy()
        return [in_pymanopt(*one, *stopping) for one in zip(*links, strict=True)]

    if side == peer:
        return Work(run_peer, draws, lambda: np.mean(run_peer()))
    if peer == "torch":
        return _ours(scenario, chunk, draws)
    target = np.mean(run_peer())
    tolerances = scenario.solver_tolerance * 2.0 ** np.arange(12, -1, -1)
    tries = (_ours(scenario.replace(solver_tolerance=one), chunk, draws) for one in tolerances)
    return next(work for work in tries if work.check() >= target)


def _ours(scenario: Any, chunk: evaluation.Chunk, draws: int) -> Work:
    method, scenario = Partial(scenario.methods()["ao"]), replicate(scenario, draws)
    chunk = spread(chunk)

    def run() -> Any:
        return jax.block_until_ready(evaluation.design(method, scenario, chunk))

    def rate() -> float:
        return np.mean(evaluation.score(scenario, chunk, run())["weighted_sum_rate"])

    return Work(run, draws, rate)


def _receive(h: Any, precoder: Any) -> tuple[Any, Any, Any]:
    """Amplitudes, and each user's signal and disturbance. Like the next three, for both peers."""
    received = h @ precoder
    power = received.real**2 + received.imag**2
    signal = power.diagonal(0, -2, -1)
    return received, signal, power.sum(-1) - signal + 1


def _inverse(rows: Any, xp: Any) -> Any:
    gram = rows @ rows.conj().mT + xp.eye(rows.shape[-2], dtype=rows.dtype)
    return xp.linalg.solve(gram, rows).conj().mT


def _unit(z: Any, axes: Any) -> Any:
    return z / ((z.real**2 + z.imag**2).sum(axis=axes, keepdims=True) + 1e-36) ** 0.5


def _wmmse_step(h: Any, precoder: Any, xp: Any) -> Any:
    received, signal, disturbance = _receive(h, precoder)
    priority = (1 + signal / disturbance) ** 0.5
    rows = _unit(priority * received.diagonal(0, -2, -1).conj() / (signal + disturbance), -1)
    return _unit(_inverse(rows[..., None] * h, xp) * priority[..., None, :], (-2, -1))


def _rate_and_slope(h: Any, precoder: Any, xp: Any) -> tuple[Any, Any]:
    """The rate in bits, and the gradient of the rate in nats with respect to the amplitudes."""
    received, signal, disturbance = _receive(h, precoder)
    others = 1 - xp.eye(signal.shape[-1], dtype=signal.dtype)
    weight = 1 / (signal + disturbance)[..., None] - others / disturbance[..., None]
    return xp.log2(1 + signal / disturbance).sum(-1), 2 * weight * received


def in_torch(bs_ris: Any, ris_user: Any, phases: Any, rounds: int, tolerance: float) -> Any:
    """This project's algorithm with hand-written gradients. Finished draws leave the batch."""

    def visit(phases: Any, precoder: Any) -> list[Any]:
        h = (ris_user * phases[:, None]) @ bs_ris
        precoder = _wmmse_step(h, precoder, torch)
        rate, slope = _rate_and_slope(h, precoder, torch)
        gradient = (((slope.conj() @ precoder.mT) @ bs_ris.mT) * ris_user).sum(1)
        return [rate, phases, precoder, -(torch.sgn(gradient) * phases).imag]

    def where(mask: Any, new: Any, old: Any) -> Any:
        return torch.where(mask.reshape(-1, *[1] * (new.ndim - 1)), new, old)

    point = visit(phases, _unit(_inverse((ris_user * phases[:, None]) @ bs_ris / 2, torch), -2) / 2)
    step, recent, velocity = torch.ones_like(point[0]), torch.ones_like(point[0]), 0 * point[3]
    finished = []
    for _ in range(rounds):
        velocity = alternating.MOMENTUM * velocity + step[:, None] * point[3]
        tried = visit(torch.sgn(point[1] * (1 + 1j * velocity)), point[2])
        better = tried[0] > point[0]
        recent = torch.lerp(better * (1 - point[0] / tried[0]), recent, alternating.GAIN_MEMORY)
        point = [where(better, new, old) for new, old in zip(tried, point, strict=True)]
        step = step * torch.where(better, alternating.GROW, alternating.SHRINK)
        step, velocity = step.clamp(max=alternating.LONGEST_STEP), velocity * better[:, None]
        going = recent >= tolerance
        if going.float().mean() <= 0.75:
            finished.append(point[0][~going])
            state = (bs_ris, ris_user, step, recent, velocity, *point)
            bs_ris, ris_user, step, recent, velocity, *point = (part[going] for part in state)
            if not len(step):
                break
    return torch.cat([*finished, point[0]])


def in_pymanopt(bs_ris: Any, ris_user: Any, phases: Any, rounds: int, tolerance: float) -> float:
    """WMMSE, then conjugate gradients on the complex circle with the precoder fixed, in turn."""
    manifold = pymanopt.manifolds.ComplexCircle(len(phases))
    optimizer = pymanopt.optimizers.ConjugateGradient(
        max_iterations=PHASE_ITERATIONS, min_gradient_norm=1e-12, verbosity=0
    )
    precoder, rate = _unit(_inverse((ris_user * phases) @ bs_ris / 2, np), -2) / 2, 0.0

    @pymanopt.function.numpy(manifold)
    def cost(phases: Any) -> Any:
        _, signal, disturbance = _receive(ris_user * phases, beams)
        return -np.log1p(signal / disturbance).sum()

    @pymanopt.function.numpy(manifold)
    def gradient(phases: Any) -> Any:
        slope = _rate_and_slope(ris_user * phases, beams, np)[1]
        return -((slope @ beams.conj().T) * ris_user.conj()).sum(0)

    problem = pymanopt.Problem(manifold, cost, euclidean_gradient=gradient)
    for _ in range(rounds):
        h = (ris_user * phases) @ bs_ris
        for _ in range(PRECODER_ITERATIONS):
            precoder = _wmmse_step(h, precoder, np)
        beams = bs_ris @ precoder
        result = optimizer.run(problem, initial_point=phases)
        phases, before, rate = result.point, rate, -result.cost / np.log(2)
        if rate - before < tolerance * rate:
            break
    return rate
