import functools
import itertools

import cvxpy
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax.scenarios.uav import Uav, UavDelivery
from ris_jax.scenarios.uav.maps import secrecy_map
from ris_jax.solvers.flight.dp import dp
from ris_jax.solvers.flight.grid import Grid, along_line
from ris_jax.solvers.flight.planner import planner
from ris_jax.solvers.flight.projection import nearest_path
from ris_jax.solvers.flight.sca import sca
from ris_jax.solvers.flight.schedule import best_durations

STEPS = [
    np.array((climb, *heading))
    for climb in (-1, 0, 1)
    for heading in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
]
# At full size these run far longer than they compile, unlike the rest of the suite.
optimised = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 2})
solve_dp, plan = optimised(dp), optimised(planner, static_argnames="width")


def cells_of(grid, flight):
    x, y, height = np.asarray(flight.position).T
    return np.array([np.searchsorted(grid.heights_m, height), x // 10, y // 10], int).T


def mean_rate(grid, maps, flight):
    rates = np.float64(maps)[flight.user, *cells_of(grid, flight)[1:].T]
    return np.average(rates, weights=np.float64(flight.duration))


def neighbours(grid, cell):
    moved = (tuple(cell + step) for step in STEPS)
    return [there for there in moved if min(there) >= 0 and np.less(there, grid.shape).all()]


def every_walk(grid):
    walks = [[(len(grid.heights_m) - 1, *grid.start_cell)]]
    for _ in range(grid.slots):
        walks = [[*walk, there] for walk in walks for there in neighbours(grid, walk[-1])]
    return np.array([walk for walk in walks if grid.end_cell in (None, walk[-1][1:])])


def seconds_needed(grid, cells):
    moves = 10 * np.abs(np.diff(cells, axis=-2))
    return np.maximum(
        moves[..., 1:].sum(-1) / grid.speeds_mps[0], moves[..., 0] / grid.speeds_mps[1]
    )


@pytest.mark.parametrize(
    "grid",
    [
        Grid((3, 2), 10.0, (30.0, 40.0), 4, (1.0, 2.0, 3.0), (10.0, 5.0)),
        Grid((2, 3), 10.0, (30.0, 40.0), 4, (1.0, 2.0, 3.0), (5.0, 10.0), (1, 0), (0, 1)),
    ],
    ids=["slow_climb", "slow_across_to_an_end_cell"],
)
def test_dp_equals_brute_force_over_all_walks_and_slot_lengths(grid):
    walks = every_walk(grid)
    lengths = np.array(list(itertools.product(grid.durations_s, repeat=grid.slots)))
    legal = (lengths >= seconds_needed(grid, walks)[:, None]).all(-1)
    for seed in range(20):
        maps = np.float32(np.random.default_rng(seed).exponential(size=(2, *grid.shape)) ** 2)
        rates = maps.max(0)[*np.moveaxis(walks[:, 1:], -1, 0)]
        best = np.max(legal * (rates @ lengths.T) / lengths.sum(-1))
        flight = solve_dp(grid, maps)
        cells = cells_of(grid, flight)
        assert (walks == cells).all((1, 2)).any()
        assert (flight.duration >= seconds_needed(grid, cells)).all()
        assert mean_rate(grid, maps, flight) == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(
    ("fields", "reference"),
    [
        ({}, 12.886),
        ({"gain_at_1m_db": 3}, 15.014),
        ({"blocked": True}, 8.492),
    ],
    ids=str,
)
def test_dp_gives_the_reference_values_at_full_size(fields, reference):
    site = Uav(**fields)
    maps = optimised(secrecy_map)(site)
    value = mean_rate(site.grid, maps, solve_dp(site.grid, maps))
    assert value == pytest.approx(reference, abs=5e-4)


def test_planner_gives_the_reference_time_and_order_at_full_size():
    site = UavDelivery()
    megabits = 2 * np.asarray(optimised(secrecy_map)(site))
    tasks = np.array([1024, 512, 896, 640, 768, 1024], np.float32)
    flight = jax.device_get(plan(site.grid, megabits / tasks[:, None, None, None]))
    users = flight.user[flight.duration > 0]
    assert flight.duration.sum() == 332
    assert [user + 1 for user, _ in itertools.groupby(users)] == [1, 2, 6, 3, 4, 5]
    sent = megabits[users, *cells_of(site.grid, flight)[1:333].T]
    assert (np.bincount(users, sent) >= tasks).all()


def fewest_slots(grid, shares):
    """Breadth-first search over cell, users served, current user and its share."""
    users = range(len(shares))
    states = {((grid.shape[0] - 1, *grid.start_cell), frozenset(), None): 0.0}
    for slot in itertools.count(1):
        after = {}
        for (cell, served, current), done in states.items():
            open_users = [current] if current is not None else set(users) - served or [0]
            for there, user in itertools.product(neighbours(grid, cell), open_users):
                share = done + shares[user][there]
                met = share >= 1 or user in served
                key = (there, served | {user}, None) if met else (there, served, user)
                after[key] = max(after.get(key, 0), 0 if met else share)
        states = after
        if any(len(key[1]) == len(users) and key[0][1:] == grid.end_cell for key in states):
            return slot


DELIVERY_GRID = Grid((4, 3), 10.0, (30.0, 40.0), 30, (1.0,), (10.0, 10.0), (0, 0), (0, 2))


def shares_sent(shares, flight):
    cells = cells_of(DELIVERY_GRID, flight)
    assert all(tuple(b) in neighbours(DELIVERY_GRID, a) for a, b in itertools.pairwise(cells))
    assert tuple(cells[-1, 1:]) == DELIVERY_GRID.end_cell
    return np.bincount(flight.user, flight.duration * shares[flight.user, *cells[1:].T], 3)


def test_planner_equals_a_search_of_all_flights():
    for seed in range(4):
        shares = np.float32(0.7 * np.random.default_rng(seed).random((3, 2, 4, 3)) ** 6)
        flight = jax.device_get(plan(DELIVERY_GRID, shares))
        assert shares_sent(shares, flight).min() >= 1
        assert flight.duration.sum() == fewest_slots(DELIVERY_GRID, shares)


def test_planner_meets_the_other_tasks_when_a_user_has_no_path():
    shares = np.full((3, 2, 4, 3), 0.3, np.float32) * np.float32([1, 0, 1])[:, None, None, None]
    sent = shares_sent(shares, jax.device_get(plan(DELIVERY_GRID, shares)))
    assert (sent >= 1).tolist() == [True, False, True]
    assert not shares_sent(0 * shares, jax.device_get(plan(DELIVERY_GRID, 0 * shares))).any()


def test_a_line_is_a_quickest_legal_walk():
    origin, target = np.random.default_rng(0).integers(0, [8, 30, 20], (2, 200, 1, 3))
    cells = np.asarray(jax.jit(along_line)(origin, target, np.arange(60)))
    moves, gap = np.abs(np.diff(cells, axis=1)), np.abs(target - origin)[:, 0]
    assert moves[..., 0].max() == moves[..., 1:].sum(-1).max() == 1
    assert (cells[:, :1] == origin).all()
    arrival = (cells == target).all(-1).argmax(1)
    np.testing.assert_array_equal(arrival, np.maximum(gap[:, 0], gap[:, 1:].sum(-1)))


def test_best_durations_equal_brute_force():
    random = np.random.default_rng(0)
    rates, shortest = random.exponential(size=8), random.choice([1.0, 2.0], 8)
    options = np.array(list(itertools.product(*[(low, 2.5, 3.0) for low in shortest])))
    best = options[np.argmax(options @ rates / options.sum(-1))]
    np.testing.assert_array_equal(jax.jit(best_durations)(rates, shortest, 3.0), best)


def convex_path(cost, start, reach, side, end=None):
    path = cvxpy.Variable((len(reach), 2))
    steps = cvxpy.diff(cvxpy.vstack([np.array([start]), path]))
    rules = [cvxpy.norm(steps, axis=1) <= reach, path >= 0, path <= side]
    problem = cvxpy.Problem(cvxpy.Minimize(cost(path)), rules + [path[-1] == end] * bool(end))
    problem.solve(cvxpy.CLARABEL, canon_backend=cvxpy.SCIPY_CANON_BACKEND)
    return path.value, problem.value


def test_the_convex_step_equals_cvxpy():
    random = np.random.default_rng(0)
    wanted, reach = random.normal(40, 40, (12, 2)), random.uniform(10, 30, 12)
    expected, _ = convex_path(lambda path: cvxpy.sum_squares(path - wanted), (5, 5), reach, 60)
    bounds = np.zeros((12, 2)), np.full((12, 2), 60.0)
    path = jax.jit(nearest_path)(wanted, np.array([5.0, 5.0]), reach, *bounds)
    np.testing.assert_allclose(path, expected, atol=0.05)


def test_sca_rises_to_the_optimum_that_cvxpy_finds_for_a_concave_rate():
    grid = Grid((10, 10), 10.0, (100.0,), 14, (1.0,), (10.0, 10.0), (0, 0), (9, 1))
    peak, weights = np.array([30.0, 80.0]), np.array([1e-4, 9e-4])

    def rate(uav):
        return (10 - (uav[:, :2] - peak) ** 2 @ weights)[None]

    def cost(path):
        return cvxpy.sum(cvxpy.square(path - np.tile(peak, (14, 1))) @ weights) / 14

    expected, loss = convex_path(cost, (5, 5), np.full(14, 10.0), 100, (95, 15))
    flight, objectives = jax.jit(lambda: sca(grid, rate, jnp.array([[80.0, 40.0, 0.0]])))()
    assert np.diff(objectives).min() >= 0
    assert objectives[0] < 10 - loss - 0.3
    assert objectives[-1] == pytest.approx(10 - loss, abs=2e-3)
    np.testing.assert_allclose(flight.position[1:, :2], expected, atol=0.5)
