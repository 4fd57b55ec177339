"""The cascading decision tree (Ding et al. 2020). It needs JAX and Flax alone."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Mode = Literal["soft", "hard", "axis"]
type Tree = Mapping[str, Any]
"""The four parameter arrays of a `CascadingTree`, by name."""


class CascadingTree(nn.Module):
    """A tree that picks a linear map to a few features, then a tree that decides on those.

    ``π(a|x) = Σ_l P1(l|x) · Σ_m P2(m|T_l x) · softmax(Q_m)[a]``, where each P is the product of
    the gates down to a leaf and ``sigmoid(b + w·x)`` is the probability of a gate's first child.
    Mode "hard" takes the likelier child at each gate, the first on a tie. Mode "axis" also keeps
    only the largest weight of each gate.

    Gates are numbered breadth first, and column 0 of a gate is its bias:

    - ``feature_gates`` [2^feature_depth - 1, 1 + inputs]
    - ``feature_leaves`` [2^feature_depth, intermediate, inputs], the maps T
    - ``decision_gates`` [2^decision_depth - 1, 1 + intermediate]
    - ``decision_leaves`` [2^decision_depth, outputs], the logits Q

    >>> tree, x = CascadingTree(outputs=5), jnp.ones(72)
    >>> variables = tree.init(jax.random.key(0), x)
    >>> sum(leaf.size for leaf in jax.tree.leaves(variables))
    2307
    >>> tree.apply(variables, x, mode="hard").shape
    (5,)
    """

    outputs: int
    feature_depth: int = 3
    decision_depth: int = 3
    intermediate: int = 3
    leaf_scale: float = 1.0
    """Standard deviation of the decision leaves' first logits."""

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"], mode: Mode = "soft") -> Array:
        """The probability of each output, ``[*batch, outputs]``."""
        if min(self.feature_depth, self.decision_depth) < 0 or self.intermediate < 1:
            raise ValueError("depths must be at least 0, and intermediate at least 1")
        inputs, maps, leaves = x.shape[-1], 2**self.feature_depth, 2**self.decision_depth
        layout = {
            "feature_gates": ((maps - 1, 1 + inputs), inputs**-0.5),
            "feature_leaves": ((maps, self.intermediate, inputs), inputs**-0.5),
            "decision_gates": ((leaves - 1, 1 + self.intermediate), self.intermediate**-0.5),
            "decision_leaves": ((leaves, self.outputs), self.leaf_scale),
        }
        tree = {
            name: self.param(name, nn.initializers.normal(scale), shape)
            for name, (shape, scale) in layout.items()
        }
        return mix_leaves(tree, x, nn.softmax(tree["decision_leaves"]), mode)


def routes(
    tree: Tree, x: Float[Array, "*batch inputs"], mode: Mode = "soft"
) -> Float[Array, "decision_leaves feature_leaves *batch"]:
    """The probability ``P1(l|x) · P2(m|T_l x)`` of each way through both trees; 0 or 1 if hard.

    The batch comes last, where a CPU can vectorise over it.
    """
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be one of {get_args(Mode)}, not {mode!r}")
    if mode == "axis":
        tree = axis_aligned(tree)
    inputs = jnp.moveaxis(x, -1, 0)
    intermediate = _contract(jnp.swapaxes(tree["feature_leaves"], 0, 1), inputs)
    first = _descend(tree["feature_gates"], inputs, mode)
    return first * _descend(tree["decision_gates"], intermediate, mode)


def mix_leaves(
    tree: Tree, x: Float[Array, "*batch inputs"], values: Array, mode: Mode = "soft"
) -> Array:
    """The mean of `values`, one row for each decision leaf, over the routes that `x` takes."""
    reached = jnp.moveaxis(routes(tree, x, mode).sum(1), 0, -1)
    return _contract(reached, values)


@jax.jit
def axis_aligned(tree: Tree) -> Tree:
    """`tree` with only the bias and the largest weight of each gate.

    >>> gates = jnp.array([[9.0, 1.0, -2.0]])
    >>> axis_aligned({"feature_gates": gates, "decision_gates": gates})["feature_gates"].tolist()
    [[9.0, 0.0, -2.0]]
    """

    def largest(gates: Array) -> Array:
        column = jnp.arange(gates.shape[1])
        kept = 1 + jnp.abs(gates[:, 1:]).argmax(1, keepdims=True)
        return jnp.where((column == 0) | (column == kept), gates, 0)

    return {**tree, **{name: largest(tree[name]) for name in ("feature_gates", "decision_gates")}}


def prune(tree: Tree, states: Float[Array, "states inputs"]) -> Tree:
    """`tree` without the branches that the hard tree takes on none of `states`.

    Shapes stay as they are: a gate with an unused child gets zero weights and a bias that always
    picks the other one. The hard tree's answers on `states` do not change.
    """
    visits = routes(tree, states, "hard").sum(-1)

    def close(gates: Array, leaf_visits: Array) -> Array:
        first, second = node_totals(leaf_visits)[1:].reshape(-1, 2).T
        # A sigmoid of ±100 is 0 or 1, so the soft tree loses the branch as well.
        fixed = jnp.zeros_like(gates).at[:, 0].set(jnp.where(second > 0, -100, 100))
        return jnp.where(((first > 0) & (second > 0))[:, None], gates, fixed)

    return {
        **tree,
        "feature_gates": close(jnp.asarray(tree["feature_gates"]), visits.sum(0)),
        "decision_gates": close(jnp.asarray(tree["decision_gates"]), visits.sum(1)),
    }


def node_totals(leaves: Array) -> Array:
    """The sum over the leaves below each node, breadth first, ending with the leaves themselves.

    >>> node_totals(jnp.array([1, 2, 3, 4])).tolist()
    [10, 3, 7, 1, 2, 3, 4]
    """
    levels = range(len(leaves).bit_length())
    return jnp.concatenate([leaves.reshape(2**d, -1, *leaves.shape[1:]).sum(1) for d in levels])


def _descend(gates: Array, inputs: Array, mode: Mode) -> Array:
    """The probability of each leaf, ``[leaves, ...]``, from `inputs` of shape ``[inputs, ...]``."""
    bias = jnp.expand_dims(gates[:, 0], range(1, inputs.ndim))
    margin = _contract(gates[:, 1:], inputs) + bias
    first_child = nn.sigmoid(margin) if mode == "soft" else (margin >= 0).astype(margin.dtype)
    reach = jnp.ones_like(margin, shape=(1, *margin.shape[1:]))
    depth = len(gates).bit_length()
    for level in jnp.split(first_child, [2**d - 1 for d in range(1, depth)])[:depth]:
        children = jnp.stack([reach * level, reach * (1 - level)], 1)
        reach = children.reshape(2 * len(reach), *reach.shape[1:])
    return reach


def _contract(a: Array, b: Array) -> Array:
    # TF32 products on a GPU would flip gates that are near their threshold.
    return jnp.tensordot(a, b, 1, precision=jax.lax.Precision.HIGHEST)
