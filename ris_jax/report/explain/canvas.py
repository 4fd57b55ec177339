"""Drawing in inches, downward from the top left, on a page that grows to fit.

Text is monospaced, so the size of every label is known before it is drawn and none can overlap.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ris_jax.report.explain.nodes import Node
from ris_jax.report.style import figure

FONT, POINTS = "DejaVu Sans Mono", 9
CHARACTER, LINE = 0.62 * POINTS / 72, 1.3 * POINTS / 72
PADDING, ROW_GAP, COLUMN_GAP, MARGIN = 0.06, 0.1, 0.75, 0.2
STRIP_WIDTH = 1.8
STROKES = {False: ("0.5", 0.7), True: ("black", 2.0)}
"""Colour and width of lines, off and on the marked path."""


class Box(NamedTuple):
    """A node's label, whose first line is bold, and a strip of colours under it."""

    lines: Sequence[str]
    fill: Any = "white"
    strip: np.ndarray | None = None
    marked: bool = False
    """Whether it lies on the path that the picture follows."""

    @property
    def width(self) -> float:
        return max(text_width(self.lines), STRIP_WIDTH * (self.strip is not None)) + 2 * PADDING

    @property
    def height(self) -> float:
        return (len(self.lines) + (self.strip is not None)) * LINE + 2 * PADDING


def text_width(lines: Sequence[str]) -> float:
    """The inches that the longest line takes."""
    return CHARACTER * max(map(len, lines))


class Canvas:
    """Axes whose unit is the inch, and how far the drawing reaches so far."""

    def __init__(self, axes: Axes) -> None:
        self.axes, self.right, self.bottom = axes, 0.0, 0.0

    def text(self, x: float, y: float, lines: Sequence[str], bold: int = 0, **style: Any) -> float:
        """Lines from `y` downward, the first `bold` in bold. Returns where they end."""
        for row, line in enumerate(lines):
            weight, baseline = "bold" if row < bold else "normal", y + (row + 0.78) * LINE
            self.axes.text(x, baseline, line, family=FONT, size=POINTS, weight=weight, **style)
        return self._reach(x + text_width(lines), y + len(lines) * LINE)

    def cells(self, x: float, y: float, width: float, height: float, colours: np.ndarray) -> float:
        """A grid of colours ``[rows, columns, 4]``. Returns where it ends."""
        rows, columns, _ = colours.shape
        edges = np.linspace(x, x + width, columns + 1), np.linspace(y, y + height, rows + 1)
        self.axes.pcolormesh(*edges, colours, zorder=2)
        self.axes.add_patch(
            Rectangle((x, y), width, height, fill=False, ec="0.6", lw=0.4, zorder=2)
        )
        return self._reach(x + width, y + height)

    def tree(self, x: float, y: float, root: Node, label: Callable[[Node], Box]) -> float:
        """A tree from left to right, with yes above no. Returns where it ends."""
        boxes = {node: label(node) for node in root.walk()}
        level, columns = [root], [x]
        while level:
            widest = max((boxes[node].width for node in level if node.children), default=0)
            columns.append(columns[-1] + widest + COLUMN_GAP)
            level = [child for node in level for child in node.children]

        def room(node: Node) -> float:
            return max(boxes[node].height + ROW_GAP, sum(map(room, node.children)))

        def place(node: Node, depth: int, top: float) -> float:
            box, middle = boxes[node], top + room(node) / 2
            top = middle - sum(map(room, node.children)) / 2
            for child, answer in zip(node.children, ("yes", "no"), strict=False):
                end = columns[depth + 1], place(child, depth + 1, top)
                self._edge((columns[depth] + box.width, middle), end, answer, boxes[child].marked)
                top += room(child)
            self._box(columns[depth], middle - box.height / 2, box)
            return middle

        place(root, 0, y)
        return y + room(root)

    def _box(self, x: float, y: float, box: Box) -> None:
        colour, width = STROKES[box.marked]
        self.axes.add_patch(
            Rectangle((x, y), box.width, box.height, fc=box.fill, ec=colour, lw=width)
        )
        below = self.text(x + PADDING, y + PADDING, box.lines, bold=1)
        if box.strip is not None:
            self.cells(x + PADDING, below, box.width - 2 * PADDING, LINE, box.strip[None])
        self._reach(x + box.width, y + box.height)

    def _edge(self, start: Sequence[float], end: Sequence[float], word: str, marked: bool) -> None:
        bend = end[0] - 0.6 * COLUMN_GAP
        colour, width = STROKES[marked]
        xs, ys = [start[0], bend, bend, end[0]], [start[1], start[1], end[1], end[1]]
        self.axes.plot(xs, ys, c=colour, lw=width, zorder=2 + marked)
        self.text(bend + PADDING, end[1] - 1.1 * LINE, [word], color="0.25")

    def _reach(self, x: float, y: float) -> float:
        self.right, self.bottom = max(self.right, x), max(self.bottom, y)
        return y


@contextlib.contextmanager
def page(stem: Path) -> Iterator[Canvas]:
    """A canvas that is saved as ``stem.png`` and ``stem.pdf``, at the size of what was drawn."""
    with figure(stem) as drawing:
        drawing.set_layout_engine("none")
        canvas = Canvas(drawing.add_axes((0, 0, 1, 1)))
        yield canvas
        right, bottom = canvas.right + MARGIN, canvas.bottom + MARGIN
        canvas.axes.set(xlim=(-MARGIN, right), ylim=(bottom, -MARGIN))
        canvas.axes.set_axis_off()
        drawing.set_size_inches(right + MARGIN, bottom + MARGIN)
