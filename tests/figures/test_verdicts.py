import math

import numpy as np
import pytest

from ris_jax.figures import verdicts
from ris_jax.figures.verdicts import Estimate, Verdict

HOLDS, DIRECTION, FAILS = Verdict.HOLDS, Verdict.DIRECTION, Verdict.FAILS
UNDECIDED = Verdict.UNDECIDED


def between(low, high):
    return Estimate((low + high) / 2, low, high)


@pytest.mark.parametrize(
    ("low", "high", "order", "one_and_a_half", "at_least_ten", "within_a_tenth"),
    [
        (0.5, 0.8, FAILS, FAILS, FAILS, FAILS),
        (1.0, 1.0, FAILS, FAILS, FAILS, HOLDS),
        (0.995, 1.005, FAILS, FAILS, FAILS, HOLDS),
        (0.95, 1.2, UNDECIDED, FAILS, FAILS, UNDECIDED),
        (0.9, 1.6, UNDECIDED, UNDECIDED, FAILS, UNDECIDED),
        (1.02, 1.08, HOLDS, DIRECTION, DIRECTION, HOLDS),
        (1.3, 1.7, HOLDS, HOLDS, DIRECTION, FAILS),
        (1.52, 1.52, HOLDS, HOLDS, DIRECTION, FAILS),
        (1.2, 40, HOLDS, UNDECIDED, UNDECIDED, FAILS),
        (20, 40, HOLDS, DIRECTION, HOLDS, FAILS),
        (math.inf, math.inf, HOLDS, DIRECTION, HOLDS, FAILS),
    ],
)
def test_each_rule(low, high, order, one_and_a_half, at_least_ten, within_a_tenth):
    measured = between(low, high)
    assert verdicts.of_order(measured) == order
    assert verdicts.of_value(measured, 1.5) == one_and_a_half
    assert verdicts.of_minimum(measured, 10) == at_least_ten
    assert verdicts.of_similarity(measured, 0.1) == within_a_tenth


def test_a_refuted_part_outweighs_an_undecided_one_with_a_smaller_margin():
    assert verdicts.weakest([HOLDS, UNDECIDED, FAILS, FAILS], [2, 0.5, 0.9, 0.8]) == 3


def test_a_rate_of_zero_gives_an_exact_ratio():
    some, none = np.ones((3, 1)), np.zeros((3, 1))
    pairs = (some, none), (none, some), (none, none)
    assert [verdicts.ratio(*pair).low for pair in pairs] == [math.inf, 0, 1]


def test_a_ratio_by_draw_ignores_how_strong_each_draw_is():
    strengths, ratios = np.array([[1e-3, 1, 50]]), np.exp([[0.1, 0.2, 0.3]])
    # Student's t with two degrees of freedom has 4.303 at 97.5%.
    wanted = np.exp(0.2 + 4.303 * 0.1 / math.sqrt(3) * np.array([0, -1, 1]))
    assert verdicts.ratio_by_draw(strengths * ratios, strengths) == pytest.approx(wanted, 1e-3)


@pytest.mark.parametrize("reference_seeds", [1, 5])
def test_the_interval_of_a_ratio_covers_the_truth_95_times_in_100(reference_seeds):
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        draws = random.exponential(size=64)
        values = 1.5 * draws * random.normal(1, 0.1, (3, 1)) * random.normal(1, 0.2, (3, 64))
        luck = random.normal(1, 0.15 * (reference_seeds > 1), (reference_seeds, 1))
        _, low, high = verdicts.ratio(values, draws * luck)
        covered.append(low <= 1.5 <= high)
    assert 0.92 < np.mean(covered) < 0.98
