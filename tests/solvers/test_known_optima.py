"""Surfaces and objectives where the best value is known from a closed form or from CVXPY."""

import functools

import cvxpy
import jax
import numpy as np
import pytest
import scipy

from ris_jax import solvers
from ris_jax.objectives import EnergyEfficiency, MaxMin, MinPower, Objective, Secrecy, SumRate
from ris_jax.physics import Channels
from ris_jax.solvers import Problem, Stopping
from ris_jax.solvers.focusing import equal_shares
from ris_jax.solvers.precoders import best_leap
from ris_jax.surfaces import Active, BeyondDiagonal, Design, Star
from tests import oracle

TIGHT = Stopping(300, 1e-6)
# `ao_multistart` is at least `ao`, which compiles in a third of the time.
SOLVER = functools.partial(solvers.ao, stopping=TIGHT)
DRAWS = 6


def drawn(*sizes):
    return oracle.channels(np.random.default_rng(1), *sizes, (DRAWS,))


def best(links, solver=None, **parts):
    def one(key, links):
        problem = Problem(Channels(*links), **parts)
        return problem.score((solver or SOLVER)(key, problem))

    scores = jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(0), DRAWS), links)
    assert not scores["violations"].any()
    return np.asarray(scores[parts.get("objective", SumRate).metric.name], float)


def fixed_surface(key, problem):
    return solvers.no_ris(problem, TIGHT)


@pytest.mark.parametrize("size", [2, 6])
def test_a_beyond_diagonal_surface_reaches_the_product_of_its_groups_norms(size):
    direct, first, second = links = drawn(1, 1, 12, 1)
    norms = [np.linalg.norm(hop.reshape(DRAWS, -1, size), axis=-1) for hop in (first, second)]
    gain = (np.abs(direct.ravel()) + np.sum(norms[0] * norms[1], 1)) ** 2
    rates = best(links, surface=BeyondDiagonal(group_size=size))
    np.testing.assert_allclose(rates, np.log2(1 + gain), rtol=1e-3)


def test_an_active_surface_reaches_its_closed_form():
    direct, first, second = drawn(1, 1, 12, 1)
    g, f = (np.abs(hop.reshape(DRAWS, -1)) ** 2 for hop in (first, second))
    # The base station has 1 W, the receiver's noise is 1 W, the surface 10 W and its noise 0.1 W.
    snr = np.sum(f * g / (0.1 * f + (g + 0.1) / 10), 1)
    rates = best((0 * direct, first, second), surface=Active(power_dbm=40, noise_dbm=20))
    np.testing.assert_allclose(rates, np.log2(1 + snr), rtol=1e-3)


@pytest.mark.parametrize("mode", ["splitting", "coupled", "switching"])
def test_a_star_surface_with_its_user_behind_it_is_a_passive_one(mode):
    direct, first, second = links = drawn(1, 1, 12, 1)
    amplitude = np.abs(direct.ravel()) + np.abs(first[:, 0, :, 0] * second[:, 0, 0]).sum(1)
    rates = best(links, surface=Star(mode=mode, behind=(0,)))
    np.testing.assert_allclose(rates, np.log2(1 + amplitude**2), rtol=1e-3)


def least_power(h, targets):
    """The second-order cone program, at noise 1."""
    w = cvxpy.Variable(h.T.shape, complex=True)
    cones = [
        cvxpy.norm(cvxpy.hstack([row @ w, 1])) <= np.sqrt(1 + 1 / t) * cvxpy.real(row @ w[:, k])
        for k, (row, t) in enumerate(zip(h, targets, strict=True))
    ]
    return cvxpy.Problem(cvxpy.Minimize(cvxpy.norm(w, "fro")), cones).solve(cvxpy.CLARABEL) ** 2


def test_min_power_is_the_cone_programs_and_an_outage_where_that_passes_the_budget():
    direct, *hops = drawn(4, 3, 1, 1)
    direct, targets_db = 3 * direct, np.array([3.0, 6.0, 0.0])
    direct[0] /= 10
    needed = np.array([least_power(h, 10 ** (targets_db / 10)) for h in direct])
    assert needed[0] > 1 > np.median(needed)
    found = best((direct, *hops), fixed_surface, objective=MinPower(target_sinr_db=targets_db))
    np.testing.assert_allclose(10 ** (found / 10 - 3), np.minimum(needed, 1), rtol=1e-3)


def test_the_max_min_rate_is_the_one_for_which_the_cone_program_needs_the_whole_budget():
    direct, *hops = drawn(3, 3, 1, 1)
    rates = best((4 * direct, *hops), fixed_surface, objective=MaxMin())
    needed = [least_power(4 * h, [2**rate - 1] * 3) for h, rate in zip(direct, rates, strict=True)]
    np.testing.assert_allclose(needed, 1, rtol=1e-3)


def test_secrecy_is_the_largest_generalised_eigenvalue():
    direct, *hops = drawn(3, 2, 1, 1)
    grams = np.eye(3) + 9 * direct.conj()[..., None] * direct[..., None, :]
    bound = np.log2([scipy.linalg.eigvalsh(user, spy)[-1] for user, spy in grams])
    # With one antenna at each receiver that is the secrecy capacity, which no jamming passes.
    rates = best((3 * direct, *hops), fixed_surface, objective=Secrecy())
    np.testing.assert_allclose(rates, bound, rtol=1e-3)


def test_energy_efficiency_of_one_user_is_a_search_over_the_power():
    direct, first, second = drawn(1, 1, 12, 1)
    gain = (np.abs(direct.ravel()) + np.abs(first[:, 0, :, 0] * second[:, 0, 0]).sum(1)) ** 2
    watts = np.logspace(-4, 0, 4000)[:, None]
    efficiency = np.log2(1 + watts * gain) / (2 * watts + 0.2 + 12 * 0.005)
    assert efficiency.argmax(0).max() < len(watts) - 1
    found = best((direct, first, second), objective=EnergyEfficiency())
    np.testing.assert_allclose(found, efficiency.max(0), rtol=1e-3)


def test_a_leap_whose_value_is_undefined_does_not_hide_the_other():
    class Jain(Objective):
        metric = SumRate.metric

        def value(self, report):
            return report.rates.mean() ** 2 / (report.rates**2).mean()

    problem = Problem(Channels(*(link[0] for link in drawn(3, 2, 4, 1))), objective=Jain())
    silent = Design(np.zeros((3, 2), complex), np.ones((1, 4), complex))
    merit, _ = jax.jit(lambda: best_leap(problem, problem.link(silent.reflection), silent))()
    assert merit == pytest.approx(1 / 2)


def test_sdr_reaches_the_optimum_of_one_antenna_and_user():
    direct, first, second = drawn(1, 1, 4, 1)
    amplitude = np.abs(direct.ravel()) + np.abs(first[:, 0, :, 0] * second[:, 0, 0]).sum(1)
    rates = best((direct / 10, first, second / 10), solvers.sdr)
    np.testing.assert_allclose(rates, np.log2(1 + amplitude**2 / 100), rtol=2e-3)


def test_focusing_on_one_user_finds_the_best_beam_and_phases():
    direct, first, second = drawn(3, 1, 12, 1)
    cascade = np.concatenate([second[:, 0, 0, :, None] * first[:, 0], direct], 1)
    mixed, focused = (
        best((direct, first, second), lambda key, problem, n=steps: equal_shares(problem, n))
        for steps in (0, 40)
    )
    # Phases and beam in turn, each the best for the other.
    beam = np.ones((DRAWS, 3, 1))
    for _ in range(200):
        turns = np.exp(-1j * np.angle(cascade @ beam))
        beam = (turns * cascade).sum(1).conj()[..., None]
    found = np.log2(1 + np.sum(np.abs(beam) ** 2, (1, 2)))
    assert (focused > mixed).all()
    assert focused.mean() == pytest.approx(found.mean(), rel=0.01)


def test_strongest_user_gets_the_best_closed_form_at_one_antenna():
    direct, bs_ris, ris_user = oracle.channels(np.random.default_rng(0), 1, 3, 5, 2)
    weights = np.array([1.0, 1.2, 0.9])
    reach = np.abs(direct[:, 0]) + np.abs(ris_user * bs_ris.swapaxes(1, 2)).sum((0, 2))
    problem = Problem(Channels(direct, bs_ris, ris_user), weights)
    found = jax.jit(lambda: problem.rate(solvers.strongest_user(problem)))()
    assert found == pytest.approx(np.max(weights * np.log2(1 + reach**2)), 1e-4)
