"""The shape of a tree, without the branches that no state takes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Node(NamedTuple):
    """A test with its two children, yes first, or a leaf."""

    number: int
    """The row of this test among the tests, or of this leaf among the leaves."""
    share: float
    """Of the states, those that come here."""
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, depth first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list["Node"]:
        """The leaves below, from the first to the last."""
        return [node for node in self.walk() if not node.children]

    def path_to(self, leaf: int) -> list["Node"]:
        """The nodes from here down to the leaf with this number."""
        for child in self.children:
            if leaf in [node.number for node in child.leaves()]:
                return [self, *child.path_to(leaf)]
        return [self]


def full_tree(leaf_shares: np.ndarray, position: int = 0) -> Node:
    """The complete binary tree over these leaves, its gates numbered breadth first."""
    gates = len(leaf_shares) - 1
    if position >= gates:
        return Node(position - gates, float(leaf_shares[position - gates]))
    yes, no = (full_tree(leaf_shares, 2 * position + side) for side in (1, 2))
    return Node(position, yes.share + no.share, (yes, no))


def rule_tree(parents: np.ndarray, shares: np.ndarray, rule: int = 0, after: int = -1) -> Node:
    """The splits of `ris_jax.networks.rules` as a tree whose leaves are the rules."""
    later = [split for split in np.flatnonzero(parents == rule).tolist() if split > after]
    if not later:
        return Node(rule, float(shares[rule]))
    yes, no = (rule_tree(parents, shares, side, later[0]) for side in (later[0] + 1, rule))
    return Node(later[0], yes.share + no.share, (yes, no))


def reached(node: Node) -> Node:
    """`node` with each test that always has the same answer replaced by that branch."""
    taken = [reached(child) for child in node.children if child.share > 0]
    return taken[0] if len(taken) == 1 else node._replace(children=tuple(taken))


def merged(node: Node, answer: Callable[[int], Any]) -> Node:
    """`node` without the tests below which every leaf has the same `answer`."""
    first, *others = node.leaves()
    if all(answer(leaf.number) == answer(first.number) for leaf in others):
        return Node(first.number, node.share)
    return node._replace(children=tuple(merged(child, answer) for child in node.children))
