import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax import physics, solvers
from ris_jax.physics import AmplitudeModel, Channels, Hardware
from ris_jax.solvers import Design, Problem, Stopping
from tests import oracle

SOLVERS = {
    "no_ris": lambda key, problem: solvers.no_ris(problem),
    "random_zf": solvers.random_zf,
    "random_wmmse": solvers.random_wmmse,
    "matched": lambda key, problem: solvers.matched(problem),
    "ao": solvers.ao,
    "ao_multistart": functools.partial(solvers.ao_multistart, starts=4),
}


@functools.partial(jax.jit, static_argnums=0)
def solve(solver, links, hardware=Hardware(), weights=1.0):  # noqa: B008
    def one(key, links):
        problem = Problem(Channels(*links), weights, hardware)
        design = solver(key, problem)
        return problem.rate(design), design

    return jax.vmap(one)(jax.random.split(jax.random.key(0), len(links[0])), links)


def drawn(sizes, draws, gain=1.0, seed=0):
    direct, bs_ris, ris_user = oracle.channels(np.random.default_rng(seed), *sizes, (draws,))
    return direct * gain, bs_ris, ris_user * gain


@pytest.mark.parametrize(
    ("name", "sizes"),
    [(name, oracle.SIZES[1]) for name in SOLVERS]
    + list(itertools.product(["matched", "ao"], oracle.SIZES[::2])),
)
def test_designs_are_feasible_and_score_as_the_oracle_does(name, sizes):
    snr_db = np.array([-40, -20, 0, 20, 40, 60, 0, 0])
    links = drawn(sizes, 8)
    for link in links[::2]:
        link *= 10 ** (snr_db / 20).reshape(-1, *[1] * (link.ndim - 1))
        link[6, ..., 0, :] = 0
        link[7] = 0
    rates, (precoders, reflections) = jax.device_get(solve(SOLVERS[name], links))
    wanted = [
        oracle.sum_rate([link[i] for link in links], precoders[i], reflections[i], 1.0)
        for i in range(8)
    ]
    np.testing.assert_allclose(rates, wanted, rtol=1e-3)
    assert np.sum(np.abs(precoders) ** 2, (1, 2)).max() <= 1 + 1e-5
    np.testing.assert_allclose(np.abs(reflections), name != "no_ris", atol=1e-5)
    # Draw 6 has a user with no path, and draw 7 has no path at all.
    assert (rates[6] > 0) == (sizes[1] > 1)
    assert rates[7] == 0


@pytest.mark.parametrize("name", ["matched", "ao"])
def test_one_user_gets_the_closed_form_optimum(name):
    direct, bs_ris, ris_user = links = drawn((1, 1, 9, 2), 16, gain=0.1)
    amplitude = np.abs(direct[:, 0, 0]) + np.abs(bs_ris[..., 0] * ris_user[:, :, 0]).sum((1, 2))
    rates, _ = solve(SOLVERS[name], links)
    np.testing.assert_allclose(rates, np.log2(1 + amplitude**2), rtol=2e-3)


def test_gain_grows_with_the_square_of_the_elements():
    direct, *hops = drawn((1, 1, 100, 1), 4000)
    gains = {
        name: np.mean(2 ** np.float64(solve(SOLVERS[name], (0 * direct, *hops))[0]) - 1)
        for name in ("matched", "random_zf")
    }
    assert gains["matched"] == pytest.approx(6206.8, rel=0.01)
    assert gains["random_zf"] == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize(("scale", "tolerance"), [(1, 0.0), (1e4, 1e-4)])
def test_wmmse_fills_water_over_orthogonal_users(scale, tolerance):
    gains, weights = np.array([8.0 * scale, 4.0 * scale, 0.1]), np.array([1.0, 2.0, 1.0])
    level = (1 + np.sum(1 / gains[:2])) / 3
    precoder = solvers.wmmse(np.diag(np.sqrt(gains) + 0j), weights, Stopping(500, tolerance))
    wanted = np.maximum(weights * level - 1 / gains, 0)
    np.testing.assert_allclose(np.sum(np.abs(precoder) ** 2, 0), wanted, atol=2e-3)


def test_at_high_snr_ao_is_as_good_as_zero_forcing_with_water_filling_on_its_surface():
    links = drawn(oracle.SIZES[0], 8, gain=100)
    rates, (_, reflections) = jax.device_get(solve(solvers.ao, links))
    h = links[0] + np.einsum("sgkm,sgm,sgmn->skn", links[2], reflections, links[1])
    gains = 1 / np.sum(np.abs(np.linalg.pinv(h)) ** 2, 1)
    level = (1 + np.sum(1 / gains, 1, keepdims=True)) / 3
    assert (rates > (1 - 1e-3) * np.log2(level * gains).sum(1)).all()


@pytest.mark.parametrize("snr_db", [60, 80, 100])
def test_rates_keep_rising_at_very_high_snr_on_a_channel_of_low_rank(snr_db):
    direct, bs_ris, ris_user = drawn((2, 4, 6, 3), 8)
    low, high = (
        solve(solvers.ao, (direct * 10 ** (db / 20), bs_ris, ris_user * 10 ** (db / 20)))[0]
        for db in (snr_db - 20, snr_db)
    )
    # Two streams gain 13.3 bit/s/Hz from 20 dB. Past 60 dB single precision costs some of that.
    least = 11.3 if snr_db <= 60 else 13.3 / 2
    assert least < np.mean(high - low) < 15.3


def test_ao_never_lowers_its_objective():
    links = Channels(*(link[0] for link in drawn((5, 3, 7, 2), 1)))

    def rate_after(rounds):
        problem = Problem(links)
        return problem.rate(solvers.ao(jax.random.key(0), problem, Stopping(rounds, 0.0)))

    rates = jax.jit(jax.vmap(rate_after))(jnp.arange(40))
    assert np.diff(rates).min() > -1e-5
    assert rates[-1] > 1.2 * rates[0]


def test_more_starts_never_do_worse():
    links = drawn(oracle.SIZES[1], 8)
    one, many = (solve(SOLVERS[name], links)[0] for name in ("ao", "ao_multistart"))
    assert (many >= one - 1e-4).all()
    assert many.mean() > one.mean()


@pytest.mark.parametrize(("copies", "apart"), [([0, 0, 0], 0), ([0, 0, 0], 0.01), ([0, 0, 1], 0)])
def test_like_users_do_not_tie_the_solvers_and_multistart_is_the_best_on_every_draw(copies, apart):
    direct, bs_ris, ris_user = drawn(oracle.SIZES[1], 8, gain=10)
    other, copies = drawn(oracle.SIZES[1], 8, gain=10 * apart, seed=1), [*copies, copies[-1]]
    links = direct[:, copies] + other[0], bs_ris, ris_user[:, :, copies] + other[2]
    rates = {name: np.asarray(solve(solver, links)[0]) for name, solver in SOLVERS.items()}
    assert (rates["ao_multistart"] >= np.max(list(rates.values()), 0) * (1 - 1e-5)).all()
    assert rates["ao"].mean() > 0.9 * rates["matched"].mean()


def test_a_climb_reports_its_rounds_and_whether_it_converged():
    problem = Problem(Channels(*(link[0] for link in drawn((5, 3, 7, 2), 1))))
    start = Design(jnp.ones((5, 3), complex) / 4, jnp.ones((2, 7), complex))
    climb = jax.jit(jax.vmap(lambda rounds: solvers.optimise(problem, start, Stopping(rounds))))
    _, rounds, converged = climb(jnp.array([2, 1000]))
    assert (rounds[0], converged.tolist()) == (2, [False, True])
    assert 2 < rounds[1] < 1000


def test_matched_falls_back_to_a_greedy_search_that_serves_each_user():
    users = 5
    links = np.zeros((1, users, users), complex), np.eye(users, dtype=complex)[None, :, None]
    links += (10 * np.eye(users, dtype=complex)[None, :, :, None],)
    assert solve(SOLVERS["matched"], links)[0][0] == pytest.approx(5 * np.log2(21), rel=1e-4)


def design_for_ideal_hardware(key, problem):
    reflection = solvers.ao(key, problem._replace(hardware=Hardware())).reflection
    reflection = problem.hardware.realize(reflection)
    h = physics.effective_channel(problem.channels, reflection)
    return Design(solvers.wmmse(h, problem.weights), reflection)


@pytest.mark.parametrize(
    "hardware",
    [Hardware(1), Hardware(2), Hardware(3), Hardware(None, 0.8, AmplitudeModel())],
    ids=["1 bit", "2 bits", "3 bits", "lossy"],
)
def test_ao_beats_the_design_that_ignores_the_hardware(hardware):
    links = drawn((3, 2, 16, 1), 64, gain=0.2)
    rates, (_, reflection) = solve(solvers.ao, links, hardware)
    assert rates.mean() > solve(design_for_ideal_hardware, links, hardware)[0].mean()
    phases = np.angle(reflection)
    if hardware.bits:
        np.testing.assert_allclose(np.exp(1j * phases * 2**hardware.bits), 1, atol=1e-4)
    else:
        np.testing.assert_allclose(np.abs(reflection), 0.8**0.5 * oracle.amplitude(phases), 1e-4)


def test_one_bit_search_is_within_a_percent_of_trying_every_pattern():
    patterns = jnp.array(list(itertools.product([1 + 0j, -1], repeat=10)))[:, None]

    def every_pattern(key, problem):
        def design_for(reflection):
            h = physics.effective_channel(problem.channels, reflection)
            return Design(solvers.wmmse(h), reflection)

        designs = jax.vmap(design_for)(patterns)
        return jax.tree.map(lambda leaf: leaf[jax.vmap(problem.rate)(designs).argmax()], designs)

    links = drawn((3, 2, 10, 1), 16, gain=0.3)
    found, best = (
        solve(one, links, Hardware(1))[0] for one in (solvers.ao_multistart, every_pattern)
    )
    assert 0.99 < found.mean() / best.mean() < 1.001


def test_gradients_stay_finite_when_users_have_no_path():
    def rate(h):
        return physics.sum_rate(h, solvers.mmse_precoder(h, jnp.array([1.0, 0.0])), 1.0)

    cases = jnp.array([[[1, 1j], [0, 0]], [[0, 0], [0, 0]]])
    assert np.isfinite(jax.jit(jax.vmap(jax.grad(rate)))(cases)).all()
