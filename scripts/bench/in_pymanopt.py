"""Alternating optimisation as it is usually written, with a library for manifolds."""

from typing import Any

import numpy as np
import pymanopt

from scripts.bench.peer_algebra import inverse, rate_and_slope, receive, unit, wmmse_step

PHASE_ITERATIONS, PRECODER_ITERATIONS = 5, 3


def ao(bs_ris: Any, ris_user: Any, phases: Any, rounds: int, tolerance: float) -> float:
    """WMMSE, then conjugate gradients on the complex circle with the precoder fixed, in turn."""
    manifold = pymanopt.manifolds.ComplexCircle(len(phases))
    optimizer = pymanopt.optimizers.ConjugateGradient(
        max_iterations=PHASE_ITERATIONS, min_gradient_norm=1e-12, verbosity=0
    )
    precoder, rate = unit(inverse((ris_user * phases) @ bs_ris / 2, np), -2) / 2, 0.0

    @pymanopt.function.numpy(manifold)
    def cost(phases: Any) -> Any:
        _, signal, disturbance = receive(ris_user * phases, beams)
        return -np.log1p(signal / disturbance).sum()

    @pymanopt.function.numpy(manifold)
    def gradient(phases: Any) -> Any:
        slope = rate_and_slope(ris_user * phases, beams, np)[1]
        return -((slope @ beams.conj().T) * ris_user.conj()).sum(0)

    problem = pymanopt.Problem(manifold, cost, euclidean_gradient=gradient)
    for _ in range(rounds):
        h = (ris_user * phases) @ bs_ris
        for _ in range(PRECODER_ITERATIONS):
            precoder = wmmse_step(h, precoder, np)
        beams = bs_ris @ precoder
        result = optimizer.run(problem, initial_point=phases)
        phases, before, rate = result.point, rate, -result.cost / np.log(2)
        if rate - before < tolerance * rate:
            break
    return rate
