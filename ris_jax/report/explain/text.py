"""The tree as if/else text: rules to read, and a function to run."""

import textwrap
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ris_jax.report.explain.nodes import Node, reached
from ris_jax.report.explain.subject import Subject

type Lines = list[str]

MARK = "# Written by ris-jax explain."
INDENT = "    "
MASK_NOTE = "Where a choice is not allowed, the likeliest allowed one takes its place."


def hard_rules(subject: Subject) -> str:
    """The pruned hard tree, on the inputs in their own units."""

    def test(forms: np.ndarray, names: Sequence[str]) -> Callable[[int], Lines]:
        return lambda gate: ["if", *_indented(_terms(forms[gate], names)), ">= 0:"]

    def features(leaf: int) -> Lines:
        lines = []
        for name, form in zip(subject.features, subject.maps[leaf], strict=True):
            lines += [f"{name} =", *_indented(_terms(form, subject.inputs))]
        return lines

    return _page(
        "The hard tree, on the inputs in their own units. Percentages are shares of "
        f"{len(subject.states):,} states that it met; branches that none of them took are left "
        "out here, and kept in policy.py. " + MASK_NOTE * subject.masked,
        "",
        "# Step 1: work out the features.",
        *_branches(
            reached(subject.feature_tree), test(subject.feature_gates, subject.inputs), features
        ),
        "",
        "# Step 2: decide on them.",
        *_branches(
            reached(subject.decision_tree),
            test(subject.decision_gates, subject.features),
            lambda leaf: subject.action(subject.answers[leaf]),
        ),
    )


def short_rules(subject: Subject) -> str:
    """The rules that test one input at a time."""
    return _page(
        f"{subject.rules_title}, and scored separately. Percentages are shares of "
        f"{len(subject.states):,} states that the hard tree met. " + MASK_NOTE * subject.masked,
        "",
        *_branches(
            subject.rule_tree,
            lambda split: [f"if {subject.rule_test(split)}:"],
            lambda rule: subject.action(subject.rules["outputs"][rule]),
        ),
    )


def policy_source(subject: Subject) -> str:
    """A module with no imports whose ``act`` is the whole hard tree. Names are only literals."""

    def test(forms: np.ndarray, values: str) -> Callable[[int], Lines]:
        return lambda gate: _wrapped(f"if linear({values}, {_literal(forms[gate])}) >= 0:")

    def features(leaf: int) -> Lines:
        forms = (_wrapped(f"linear(x, {_literal(form)}),") for form in subject.maps[leaf])
        return ["f = [", *_indented(line for form in forms for line in form), "]"]

    def answer(leaf: int) -> Lines:
        if not subject.sizes:
            return _wrapped(f"return {_literal(subject.answers[leaf])}")
        logits, parts = subject.logits[leaf], []
        for head in subject.heads():
            ranked = np.argsort(-logits[head], kind="stable").tolist()
            parts.append(f"first({head[0]}, {ranked})" if subject.masked else str(ranked[0]))
        return _wrapped(f"return [{', '.join(parts)}]" if parts[1:] else f"return {parts[0]}")

    count = len(subject.inputs)
    body = [
        '"""The hard tree\'s action for one observation, whose entries are INPUTS."""',
        "",
        "def linear(values, form):",
        "    return form[0] + sum(weight * value for weight, value in zip(form[1:], values))",
        "",
        *[
            "def first(start, ranked):",
            "    return next(c for c in ranked if allowed is None or allowed[start + c])",
            "",
        ]
        * subject.masked,
        "x = [float(value) for value in observation]",
        f"if len(x) != {count}:",
        f'    raise ValueError(f"an observation has {count} entries, not {{len(x)}}")',
        "",
        *_branches(subject.feature_tree, test(subject.feature_gates, "x"), features),
        "",
        *_branches(subject.decision_tree, test(subject.decision_gates, "f"), answer),
    ]
    lines = [MARK, "# Percentages are shares of the states that the tree met.", ""]
    for title, names in (("INPUTS", subject.inputs), ("ACTIONS", subject.outputs)):
        lines += [f"{title} = (", *_indented(f"{name!a}," for name in names), ")"]
    signature = f"def act(observation{', allowed=None' * subject.masked}):"
    return "\n".join([*lines, "", "", signature, *_indented(body)])


def _branches(node: Node, test: Callable[[int], Lines], leaf: Callable[[int], Lines]) -> Lines:
    if not node.children:
        return [f"# {100 * node.share:.3g}%", *leaf(node.number)]
    yes, no = (_indented(_branches(child, test, leaf)) for child in node.children)
    return [*test(node.number), *yes, "else:", *no]


def _terms(form: np.ndarray, names: Sequence[str]) -> Lines:
    products = [f"{weight:+.6g} * {name}" for weight, name in zip(form[1:], names, strict=True)]
    return [f"{form[0]:+.6g}", *products]


def _literal(numbers: np.ndarray) -> str:
    return repr(numbers.tolist())


def _wrapped(code: str) -> Lines:
    return textwrap.wrap(code, 84, subsequent_indent=2 * INDENT, break_on_hyphens=False)


def _indented(lines: Iterable[str]) -> Lines:
    return [line and INDENT + line for line in lines]


def _page(preface: str, *lines: str) -> str:
    comment = textwrap.wrap(preface, 96, initial_indent="# ", subsequent_indent="# ")
    return "\n".join([*comment, *lines])
