"""A picture of one decision: its way through both trees, and every weight that it met."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
import numpy as np
from scipy.special import expit

from ris_jax.experiments.writing import write_plain_csv
from ris_jax.report.explain import labels
from ris_jax.report.explain.canvas import CHARACTER, LINE, WIDTH, Box, Canvas, page, text_width
from ris_jax.report.explain.nodes import Node, reached
from ris_jax.report.explain.subject import Subject

TABLE_ROWS = 80
"""Of more inputs or outputs than this, a table shows the largest."""
CELL, NAME = 8 * CHARACTER, 60

PREFACE = [
    "A gate's strip holds its weights, in the order of the inputs or features, and its heading",
    "the soft tree's probability of yes. A map's strip holds the features that it makes of this",
    "state, and a leaf's strip its outputs in order. Signed values go from blue (negative) to red",
    "(positive), scaled to each node's largest; probabilities from white (0) to green (1).",
]


def draw_path(stem: Path, subject: Subject, state: int = 0, note: str = "") -> None:
    """The decision on the state with this index."""
    x = subject.states[state]
    leaf, chosen = np.argwhere(subject.routes[..., state])[0].tolist()
    first, second = reached(subject.feature_tree), reached(subject.decision_tree)
    first_path, second_path = first.path_to(chosen), second.path_to(leaf)
    features = subject.maps @ np.insert(x, 0, 1)
    gates, maps = map(subject.per_deviation, (subject.feature_gates, subject.maps))
    paint_answer = _chances if subject.sizes else _signed

    def gate_box(node: Node, margin: float, form: np.ndarray, marked: bool) -> Box:
        heading = f"gate {node.number}: p = {expit(margin):.2f}"
        return Box([heading], strip=_signed(form[1:]), marked=marked)

    def feature_box(node: Node) -> Box:
        if node.children:
            margin = subject.feature_gates[node.number] @ np.insert(x, 0, 1)
            return gate_box(node, margin, gates[node.number], node in first_path)
        values = features[node.number]
        line = " ".join(labels.shortened([f"{value:+7.2f}" for value in values]))
        return Box([f"map {node.number}", line], strip=_signed(values), marked=node in first_path)

    def decision_box(node: Node) -> Box:
        if node.children:
            form = subject.decision_gates[node.number]
            return gate_box(
                node, form @ np.insert(features[chosen], 0, 1), form, node in second_path
            )
        answer = subject.answers[node.number]
        lines = [f"leaf {node.number}", *labels.action_lines(subject, answer)]
        return Box(lines, strip=paint_answer(answer), marked=node in second_path)

    on_inputs = {f"gate {node.number}": gates[node.number] for node in first_path[:-1]}
    on_inputs |= dict(zip(subject.features, maps[chosen], strict=True))
    on_features = {f"gate {n.number}": subject.decision_gates[n.number] for n in second_path[:-1]}
    with page(stem) as canvas:
        top = (
            canvas.text(0, 0, [f"One decision, along the black path{note}", *PREFACE], bold=1)
            + LINE
        )
        parts = [
            ("1. The inputs choose a map to features", first, feature_box),
            ("2. The features choose the action", second, decision_box),
        ]
        for x_in, (heading, root, box) in zip((0, WIDTH / 2), parts, strict=True):
            canvas.tree(
                x_in, canvas.text(x_in, top, [heading], bold=1), root, box, WIDTH / 2 - LINE
            )
        heading = "Inputs, and their weights per standard deviation"
        y = _weights(canvas, canvas.bottom + LINE, heading, subject.inputs, x, on_inputs)
        heading = f"Features from map {chosen}, and their weights"
        y = _weights(canvas, y + LINE, heading, subject.features, features[chosen], on_features)
        _outputs(canvas, y + LINE, subject, leaf, paint_answer(subject.answers[leaf]))

    rows = labels.form_rows("feature", "state", x, subject.inputs)
    for name, form in on_inputs.items():
        rows += labels.form_rows("feature", name, form, subject.inputs)
    rows += labels.form_rows("feature", f"map {chosen}", features[chosen], subject.features)
    for name, form in on_features.items():
        rows += labels.form_rows("decision", name, form, subject.features)
    rows += labels.form_rows("decision", f"leaf {leaf}", subject.answers[leaf], subject.outputs)
    write_plain_csv(stem, rows)


def _weights(
    canvas: Canvas,
    y: float,
    heading: str,
    names: list[str],
    values: np.ndarray,
    forms: Mapping[str, np.ndarray],
) -> float:
    """A table with a row for each named value and a coloured column for each form."""
    sizes = sum((np.abs(_scaled(form[1:])) for form in forms.values()), np.zeros(len(names)))
    shown, note = _largest(sizes)
    names = [name if len(name) <= NAME else f"{name[: NAME - 3]}..." for name in names]
    widest = max(len(names[row]) for row in shown)
    lines = [f"{names[row]:<{widest}} {values[row]:>10.3g}" for row in shown]
    y, first = canvas.text(0, y, [heading + note], bold=1), text_width(lines) + CHARACTER
    for some in list(itertools.batched(forms, int((WIDTH - first) / CELL))) or [()]:
        canvas.text(0, y, [f"{'value':>{widest + 11}}", *lines, "bias" * bool(forms)])
        for column, name in enumerate(some):
            x, form = first + column * CELL, forms[name]
            canvas.text(x, y, [f"{name:>7}"])
            canvas.cells(x, y + LINE, CELL, len(shown) * LINE, _signed(form[1:])[shown, None])
            canvas.text(x, y + LINE, [f"{weight:+7.2f}" for weight in [*form[1:][shown], form[0]]])
        y += (len(shown) + 2) * LINE
    return y


def _outputs(canvas: Canvas, y: float, subject: Subject, leaf: int, colours: np.ndarray) -> None:
    """The reached leaf's outputs by name."""
    answer = subject.answers[leaf]
    shown, note = _largest(np.abs(answer))
    kind = "Action probabilities" if subject.sizes else "The action"
    y = canvas.text(0, y, [f"{kind} at leaf {leaf}{note}"], bold=1)
    canvas.cells(0, y, CELL, len(shown) * LINE, colours[shown, None])
    canvas.text(0, y, [f"{answer[row]:7.3f}  {subject.outputs[row]:.{NAME}}" for row in shown])


def _largest(sizes: np.ndarray) -> tuple[np.ndarray, str]:
    shown = np.sort(np.argsort(-sizes, kind="stable")[:TABLE_ROWS])
    return shown, f" (the largest {len(shown)} of {len(sizes)})" * (len(sizes) > len(shown))


def _scaled(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values).max() or 1)


# Both scales stop short of their darkest colours, on which black digits would be lost.
def _signed(values: np.ndarray) -> np.ndarray:
    return mpl.colormaps["RdBu_r"](0.5 + 0.3 * _scaled(values))


def _chances(values: np.ndarray) -> np.ndarray:
    return mpl.colormaps["Greens"](0.6 * values)
