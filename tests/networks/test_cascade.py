import json
import subprocess
import sys

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from ris_jax.networks import cascade
from ris_jax.networks.axes import fit_axes
from ris_jax.networks.cascade import CascadingTree


def random_tree(inputs, outputs, first_depth, second_depth, intermediate, seed=0):
    normal = np.random.default_rng(seed).normal
    shapes = {
        "feature_gates": (2**first_depth - 1, 1 + inputs),
        "feature_leaves": (2**first_depth, intermediate, inputs),
        "decision_gates": (2**second_depth - 1, 1 + intermediate),
        "decision_leaves": (2**second_depth, outputs),
    }
    return {name: normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def leaf_chances(gates, x, mode, node=0):
    """By recursion, one state and one gate at a time."""
    if node >= len(gates):
        return [1.0]
    bias, *weights = gates[node].astype(float)
    if mode == "axis":
        weights = np.where(np.abs(weights) == np.abs(weights).max(), weights, 0)
    margin = bias + np.dot(weights, x)
    yes = expit(margin) if mode == "soft" else float(margin >= 0)
    first, second = (leaf_chances(gates, x, mode, 2 * node + side) for side in (1, 2))
    return [yes * p for p in first] + [(1 - yes) * p for p in second]


def oracle(tree, x, mode):
    chances = leaf_chances(tree["feature_gates"], x, mode)
    reached = sum(
        p * np.array(leaf_chances(tree["decision_gates"], linear_map @ x, mode))
        for p, linear_map in zip(chances, tree["feature_leaves"].astype(float), strict=True)
    )
    return reached @ softmax(tree["decision_leaves"].astype(float), 1)


@pytest.mark.parametrize("depths", [(3, 2, 4), (0, 1, 1), (2, 0, 3), (0, 0, 2)])
def test_every_mode_matches_a_recursive_oracle(depths):
    tree, module = random_tree(7, 5, *depths), CascadingTree(5, *depths)
    x = np.random.default_rng(1).normal(size=(2, 6, 7)).astype(np.float32)
    modes = ("soft", "hard", "axis")
    found = jax.jit(lambda: [module.apply({"params": tree}, x, mode) for mode in modes])()
    for mode, chances in zip(modes, found, strict=True):
        expected = [[oracle(tree, state, mode) for state in row] for row in x]
        np.testing.assert_allclose(chances, expected, atol=2e-6)


def test_a_tie_takes_the_first_child():
    tree = {name: np.zeros_like(part) for name, part in random_tree(2, 2, 1, 1, 1).items()}
    taken = jax.jit(cascade.routes, static_argnums=2)(tree, np.ones(2), "hard")
    assert taken.tolist() == [[1, 0], [0, 0]]


def test_saturated_gates_keep_gradients_finite():
    def chance(tree):
        return CascadingTree(3, 2, 2, 2).apply({"params": tree}, jnp.full(4, 1e6))[0]

    gradient = jax.jit(jax.grad(chance))(random_tree(4, 3, 2, 2, 2))
    assert all(np.isfinite(part).all() for part in gradient.values())


def test_pruning_closes_exactly_the_unvisited_branches():
    tree, random = random_tree(4, 3, 3, 3, 2), np.random.default_rng(2)
    states = random.normal(1, 0.5, (40, 4)).astype(np.float32)
    anywhere = random.normal(0, 10, (4000, 4)).astype(np.float32)
    pruned = jax.jit(cascade.prune)(tree, states)
    routes = jax.jit(cascade.routes, static_argnums=2)
    before = np.asarray(routes(tree, states, "hard"))
    np.testing.assert_array_equal(routes(pruned, states, "hard"), before)
    for axes in ((0, 2), (1, 2)):
        visited = before.any(axes)
        assert 1 < visited.sum() < np.asarray(routes(tree, anywhere, "hard")).any(axes).sum()
        for mode in ("hard", "soft"):
            reach = np.asarray(routes(pruned, anywhere, mode)).sum(axes)
            np.testing.assert_array_equal(reach > 1e-20, visited)


def test_bad_arguments_are_named():
    key, x = jax.random.key(0), np.ones(3)
    with pytest.raises(ValueError, match="depths must be at least 0"):
        jax.eval_shape(CascadingTree(2, feature_depth=-1).init, key, x)
    with pytest.raises(ValueError, match="mode must be one of"):
        cascade.routes(random_tree(3, 2, 1, 1, 1), x, "firm")


def test_the_file_works_alone():
    check = (
        f"import runpy, sys; runpy.run_path({cascade.__file__!r}); "
        "assert 'ris_jax' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.fixture(scope="module")
def authors_policy(reference_data):
    stored = json.loads((reference_data / "ding2020_cartpole_tree.json").read_text())
    variables = {"params": {name: np.array(part, np.float32) for name, part in stored.items()}}
    module = CascadingTree(2, feature_depth=1, decision_depth=2, intermediate=2)
    return jax.jit(lambda x, mode: module.apply(variables, x, mode), static_argnums=1)


def test_the_authors_tree_gives_their_probabilities(authors_policy):
    chances = authors_policy(np.array([0.1, -0.2, 0.05, 0.3]), "soft")
    np.testing.assert_allclose(chances, [0.068564, 0.931436], atol=1e-6)


@pytest.mark.parametrize("mode", ["soft", "hard"])
def test_the_authors_tree_balances_the_pole(authors_policy, mode):
    env = gymnasium.make("CartPole-v1")
    for seed in range(10):
        (x, _), total, over = env.reset(seed=seed), 0, False
        while not over:
            x, reward, *ends, _ = env.step(int(np.asarray(authors_policy(x, mode)).argmax()))
            total, over = total + reward, any(ends)
        assert total == 500


def test_fine_tuning_gives_single_tests_that_fit_better_than_cutting_weights_does():
    x = np.random.default_rng(0).normal(size=(512, 3)).astype(np.float32)
    module = cascade.CascadingTree(2, feature_depth=1, decision_depth=2, leaf_scale=3.0)
    tree = module.init(jax.random.key(0), x)["params"]
    wanted = module.apply({"params": tree}, x)

    def loss(tree, rows):
        return jnp.mean((module.apply({"params": tree}, jnp.asarray(x)[rows]) - wanted[rows]) ** 2)

    fitted = jax.jit(lambda: fit_axes(jax.random.key(1), tree, loss, 512, 200, True))()
    assert ((fitted["decision_gates"][:, 1:] != 0).sum(1) == 1).all()
    assert loss(fitted, np.arange(512)) < 0.5 * loss(cascade.axis_aligned(tree), np.arange(512))
