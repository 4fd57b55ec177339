import jax
import numpy as np

from ris_jax.networks.rules import CANDIDATES, fit_rules, rule_index


@jax.jit(static_argnames="count")
def fit_and_predict(x, targets, fresh, count):
    rules = fit_rules(x, targets, count)
    return rules, rules["outputs"][rule_index(rules, fresh)]


def whole_numbers(seed, *shape):
    return np.random.default_rng(seed).integers(10, size=shape).astype(np.float32)


def test_a_planted_tree_is_recovered_with_no_spare_split():
    def planted(x):
        return np.eye(3)[np.where(x[:, 2] > 4, 0, np.where(x[:, 0] > 6, 1, 2))]

    x, fresh = whole_numbers(0, 2, 500, 4)
    rules, predicted = fit_and_predict(x, planted(x), fresh, 6)
    np.testing.assert_array_equal(predicted, planted(fresh))
    assert rules["parent"].tolist() == [0, 0, -1, -1, -1]
    assert rules["threshold"][:2].tolist() == [4.5, 6.5]


def test_the_first_split_is_the_best_of_an_exhaustive_search():
    x, targets = whole_numbers(1, 300, 3), whole_numbers(2, 300, 2)

    def error(above):
        return sum(len(side) * side.var(0).sum() for side in (targets[above], targets[~above]))

    best = min(error(column > limit) for column in x.T for limit in range(9))
    _, predicted = fit_and_predict(x, targets, x, 2)
    np.testing.assert_allclose(((np.asarray(predicted) - targets) ** 2).sum(), best, rtol=1e-5)


def test_one_rule_is_the_mean():
    x, targets = whole_numbers(3, 2, 20, 2)
    _, predicted = fit_and_predict(x, targets, x[:1], 1)
    np.testing.assert_allclose(predicted[0], targets.mean(0), rtol=1e-6)


def test_the_deciding_input_is_found_among_many():
    x = whole_numbers(4, 200, 2 * CANDIDATES)
    x[:, 0] = 7
    rules, predicted = fit_and_predict(x, 1.0 * (x[:, [200]] > 3), x, 2)
    assert rules["feature"].tolist() == [200]
    np.testing.assert_array_equal(predicted[:, 0], x[:, 200] > 3)
