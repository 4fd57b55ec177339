"""What the pictures write and paint into their boxes, and the tables that go beside them."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np

from ris_jax.report.explain.nodes import Node
from ris_jax.report.explain.subject import Subject

TERMS = 3
"""Weights of a linear form that a box spells out."""
PARTS = 6
"""Features of a map, or parts of an action, that a box spells out."""


def percent(share: float) -> str:
    """A share as a percentage that never rounds a reached branch to 0.

    >>> percent(0.256), percent(0.0004)
    ('26%', '0.04%')
    """
    return f"{100 * share:.0f}%" if share >= 0.095 else f"{100 * share:.2g}%"


def title(node: Node, gate: str, leaf: str) -> str:
    """A node's kind and number."""
    return f"{gate if node.children else leaf} {node.number}"


def largest_terms(form: np.ndarray, names: Sequence[str]) -> list[str]:
    """A form's largest weights, then its bias, then how much of the weight is left out."""
    sizes = np.abs(form[1:])
    order = np.argsort(-sizes, kind="stable")
    terms = [f"{form[1 + column]:+.2f} {names[column]}" for column in order[:TERMS]]
    terms.append(f"{form[0]:+.2f}")
    if len(rest := order[TERMS:]):
        terms[-1] += f", {len(rest)} more ({sizes[rest].sum() / (sizes.sum() or 1):.0%})"
    return terms


def shortened(lines: Sequence[str]) -> list[str]:
    """At most `PARTS` lines, and a count of the others."""
    return [*lines[:PARTS], *[f"and {len(lines) - PARTS} more"] * (len(lines) > PARTS)]


def action_lines(subject: Subject, answer: np.ndarray) -> list[str]:
    """Each part of a leaf's action, with its probability if it has one."""
    parts = subject.action(answer)
    if subject.sizes:
        chances = [answer[head].max() for head in subject.heads()]
        parts = [f"{part} (p = {p:.2f})" for part, p in zip(parts, chances, strict=True)]
    return shortened(parts)


def action_fill(subject: Subject, answer: np.ndarray) -> Any:
    """A pale colour that leaves with the same choice in their first head share."""
    choice = answer[: subject.sizes[0]].argmax() if subject.sizes else 0
    palette = mpl.colormaps["Pastel1"]
    return palette(choice % palette.N)


def form_rows(tree: str, node: str, form: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """A linear form, or with no bias a leaf's outputs, as rows of a table."""
    terms = ["bias", *names][-len(form) :]
    pairs = zip(terms, form.tolist(), strict=True)
    return [{"tree": tree, "node": node, "term": term, "value": value} for term, value in pairs]
