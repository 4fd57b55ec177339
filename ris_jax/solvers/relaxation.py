"""WMMSE in turn with semidefinite relaxation: the usual convex baseline, of cost O(M^4.5).

With the precoder, the receivers and the MSE weights fixed, the weighted MSE is ``xᴴ R x`` in
``x = [reflection, 1]``. CVXPY minimises ``tr(R V)`` over ``V ⪰ 0`` with a unit diagonal, and
Gaussian randomisation makes phases of V (Wu and Zhang 2019).
"""

import importlib.util
import threading

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.fields import InputError
from ris_jax.physics import complex_normal, matmul
from ris_jax.physics.rates import split_powers
from ris_jax.solvers.ascent import Stopping, ascend
from ris_jax.solvers.precoders import improve
from ris_jax.solvers.problem import Problem
from ris_jax.solvers.unoptimised import random_best
from ris_jax.surfaces import Design

MAX_ELEMENTS = 512
CANDIDATES = 256
ACCURACY = 1e-6, 1e-2
"""SCS gets the tolerance of the rounds, within these bounds."""
_CVXPY = threading.Lock()
"""CVXPY numbers its expressions in a global counter, and each device calls from its own thread."""


def check_relaxable(elements: int) -> None:
    """Refuse what `sdr` cannot run on, for so many elements in all."""
    if importlib.util.find_spec("cvxpy") is None:
        raise InputError("methods: sdr needs CVXPY; install ris-jax with the extra convex")
    if elements > MAX_ELEMENTS:
        raise InputError(f"methods: sdr is limited to {MAX_ELEMENTS} elements, not {elements}")


def sdr(key: PRNGKeyArray, problem: Problem, stopping: Stopping = Stopping()) -> Design:
    """For the weighted sum rate through a passive surface, from `ao`'s random start."""

    accuracy = jnp.clip(stopping.tolerance, *ACCURACY)

    def one_round(last: tuple[Design, PRNGKeyArray]) -> tuple[Array, tuple[Design, PRNGKeyArray]]:
        (precoder, _), (normal_key, key) = last[0], jax.random.split(last[1])
        errors = _error_terms(problem, last[0])
        size = errors.shape[1]
        shape = jax.ShapeDtypeStruct((size, size), errors.dtype)
        root = jax.pure_callback(_relaxed_root, shape, errors, accuracy, vmap_method="sequential")
        # The first candidate is the leading eigenvector.
        normal = complex_normal(normal_key, (CANDIDATES, size)).at[0].set(jnp.eye(size)[-1])
        x = matmul(normal, root.T)
        raw = (x[:, :-1] * x[:, -1:].conj()).reshape(-1, *problem.surface_shape)
        settings = jax.vmap(problem.project, (None, 0))(precoder, raw)
        merits = jax.vmap(lambda setting: problem.merit(Design(precoder, setting)))(settings)
        merit, design = improve(problem, Design(precoder, settings[merits.argmax()]), stopping)
        return merit, (design, key)

    start = random_best(key, problem, stopping)
    first = problem.merit(start), (start, jax.random.fold_in(key, 1))
    return ascend(one_round, first, stopping)[1][0]


def _error_terms(problem: Problem, design: Design) -> Array:
    """A with ``R = Aᴴ A``: a row for each user and stream, a column for each element and the 1."""
    received = matmul(problem.link(design.reflection).h, design.precoder)
    signal, interference = split_powers(received)
    receivers = (jnp.diagonal(received).conj() / (signal + interference + 1))[:, None]
    priority = jnp.sqrt(problem.weights * (1 + signal / (interference + 1)))[:, None]
    paths = jnp.multiply(*problem.channels.element_paths(design.precoder))
    through = jax.lax.collapse(paths, 0, 2) * jnp.sqrt(problem.hardware.efficiency) * receivers
    direct = receivers * matmul(problem.channels.direct, design.precoder) - jnp.eye(len(signal))
    return jax.lax.collapse(priority * jnp.concatenate([through, direct[None]]), 1).T


def _relaxed_root(errors: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    """L with ``V = L Lᴴ``, whose columns are eigenvectors in rising order."""
    import cvxpy

    wide, size = np.asarray(errors, np.complex128), errors.shape[1]
    cost = wide.conj().T @ wide
    # The diagonal adds a constant.
    np.fill_diagonal(cost, 0)
    cost /= np.abs(cost).max() or 1
    with _CVXPY:
        v = cvxpy.Variable((size, size), hermitian=True)
        goal = cvxpy.Minimize(cvxpy.real(cvxpy.sum(cvxpy.multiply(cost.conj(), v))))
        program = cvxpy.Problem(goal, [v >> 0, cvxpy.real(cvxpy.diag(v)) == 1])
        data, chain, inverse = program.get_problem_data(cvxpy.SCS)
    answer = chain.solve_via_data(program, data, solver_opts={"eps": float(accuracy)})
    with _CVXPY:
        values, vectors = np.linalg.eigh(chain.invert(answer, inverse).primal_vars[v.id])
    return (vectors * np.sqrt(np.maximum(values, 0))).astype(errors.dtype)
