"""Pictures of the whole hard tree, and of the short rules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments.writing import write_plain_csv
from ris_jax.report.explain import labels
from ris_jax.report.explain.canvas import LINE, Box, page
from ris_jax.report.explain.nodes import Node, reached
from ris_jax.report.explain.subject import Subject

MAP_FILL = "0.94"


def draw_tree(stem: Path, subject: Subject, note: str = "") -> None:
    """Both trees, pruned, with the largest weights of each node by name."""
    gates, maps = map(subject.per_deviation, (subject.feature_gates, subject.maps))
    rows: list[dict[str, Any]] = []

    def heading(tree: str, node: Node, leaf: str) -> tuple[str, str]:
        name = labels.title(node, "gate", leaf)
        rows.append({"tree": tree, "node": name, "term": "share of states", "value": node.share})
        return name, f"{name}: {labels.percent(node.share)}"

    def terms(tree: str, name: str, form: np.ndarray, names: Sequence[str]) -> list[str]:
        rows.extend(labels.form_rows(tree, name, form, names))
        return labels.largest_terms(form, names)

    def feature_box(node: Node) -> Box:
        name, first = heading("feature", node, "map")
        if node.children:
            return Box([first, *terms("feature", name, gates[node.number], subject.inputs)])
        lines = [
            f"{feature} = " + " ".join(terms("feature", f"{name} {feature}", form, subject.inputs))
            for feature, form in zip(subject.features, maps[node.number], strict=True)
        ]
        return Box([first, *labels.shortened(lines)], MAP_FILL)

    def decision_box(node: Node) -> Box:
        name, first = heading("decision", node, "leaf")
        if node.children:
            form = subject.decision_gates[node.number]
            return Box([first, *terms("decision", name, form, subject.features)])
        answer = subject.answers[node.number]
        rows.extend(labels.form_rows("decision", name, answer, subject.outputs))
        lines = labels.action_lines(subject, answer)
        return Box([first, *lines], labels.action_fill(subject, answer))

    preface = [
        f"The hard tree{note}",
        "A gate answers yes when the sum of its terms is at least 0. Each input counts in standard",
        'deviations from its mean. "13 more (40%)" stands for smaller terms with that share of the',
        f"absolute weight. A heading gives the share of {len(subject.states):,} states that come "
        "there; unused",
        "branches are pruned.",
    ]
    with page(stem) as canvas:
        y = canvas.text(0, 0, preface, bold=1)
        y = canvas.text(0, y + LINE, ["1. The inputs choose a map to features"], bold=1)
        y = canvas.tree(0, y, reached(subject.feature_tree), feature_box)
        y = canvas.text(0, y + LINE, ["2. The features choose the action"], bold=1)
        canvas.tree(0, y, reached(subject.decision_tree), decision_box)
    write_plain_csv(stem, rows)


def draw_short_rules(stem: Path, subject: Subject) -> None:
    """The tree that tests one input at a time, in the inputs' own units."""
    rows = []

    def box(node: Node) -> Box:
        share = f"{labels.percent(node.share)} of states"
        if node.children:
            name = subject.inputs[subject.rules["feature"][node.number]]
            drawn = Box([name, f"> {subject.rules['threshold'][node.number]:.4g}"])
            text = subject.rule_test(node.number)
        else:
            outputs = subject.rules["outputs"][node.number]
            parts = subject.action(outputs)
            drawn = Box([*labels.shortened(parts), share], labels.action_fill(subject, outputs))
            text = " and ".join(parts)
        own, *children = (labels.title(each, "test", "rule") for each in (node, *node.children))
        yes, no = children or ("none", "none")
        rows.append({"node": own, "text": text, "share": node.share, "yes": yes, "no": no})
        return drawn

    with page(stem) as canvas:
        y = canvas.text(0, 0, [subject.rules_title], bold=1)
        canvas.tree(0, y + LINE, subject.rule_tree, box)
    write_plain_csv(stem, rows)
