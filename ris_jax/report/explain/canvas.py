"""Drawing in inches, downward from the top left, on a page that grows downward to fit.

Text is monospaced, so the size of every label is known before it is drawn and none can overlap.
"""

import contextlib
import textwrap
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ris_jax.report.explain.nodes import Node
from ris_jax.report.style import PAGE_INCHES, figure

FONT, POINTS = "DejaVu Sans Mono", 7
CHARACTER, LINE = 0.62 * POINTS / 72, 1.3 * POINTS / 72
PADDING, ROW_GAP, INDENT, MARGIN = 0.03, 0.04, 0.3, 0.05
WIDTH = PAGE_INCHES - 2 * MARGIN
STRIP_WIDTH = 1.4
STROKES = {False: ("0.5", 0.7), True: ("black", 1.5)}
"""Colour and width of lines, off and on the marked path."""


class Box(NamedTuple):
    """A node's label in parts, of which the first is bold, and a strip of colours under it."""

    lines: Sequence[str]
    fill: Any = "white"
    strip: np.ndarray | None = None
    marked: bool = False
    """Whether it lies on the path that the picture follows."""


def text_width(lines: Sequence[str]) -> float:
    """The inches that the longest line takes."""
    return CHARACTER * max(map(len, lines), default=0)


def flowed(parts: Sequence[str], width: float = WIDTH) -> list[str]:
    """Lines that fit into `width`, broken between parts where that can be done.

    >>> flowed(["one", "two", "three four"], 9 * CHARACTER)
    ['one  two', 'three', 'four']
    """
    room, lines = int(width / CHARACTER + 1e-6), list[str]()
    for part in parts:
        if lines and len(lines[-1]) + 2 + len(part) <= room:
            lines[-1] += f"  {part}"
        else:
            lines += textwrap.wrap(part, room) or [""]
    return lines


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

    def tree(
        self, x: float, y: float, root: Node, label: Callable[[Node], Box], width: float = WIDTH
    ) -> float:
        """A tree as an outline, with yes above no. Returns where it ends."""
        # Once for each node, since making a label may also add rows to the picture's table.
        boxes = {node: label(node) for node in root.walk()}
        indent = min(INDENT, 0.6 * width / max(_depth(root), 1))

        def place(node: Node, left: float, top: float, answer: str) -> float:
            below = bottom = self._box(left, top, x + width - left, boxes[node], answer)
            for child, word in zip(node.children, ("yes", "no"), strict=False):
                colour, stroke = STROKES[marked := boxes[child].marked]
                stem, level = left + indent / 3, bottom + ROW_GAP + PADDING + LINE / 2
                xs, ys = [stem, stem, left + indent], [below, level, level]
                self.axes.plot(xs, ys, c=colour, lw=stroke, zorder=2 + marked)
                bottom = place(child, left + indent, bottom + ROW_GAP, f"{word}: ")
            return bottom

        return place(root, x, y, "")

    def _box(self, x: float, y: float, most: float, box: Box, answer: str) -> float:
        heading = flowed([answer + box.lines[0]], most - 2 * PADDING)
        lines = flowed([*heading, *box.lines[1:]], most - 2 * PADDING)
        strip = min(STRIP_WIDTH, most - 2 * PADDING) * (box.strip is not None)
        width, (colour, stroke) = max(text_width(lines), strip), STROKES[box.marked]
        self.text(x + PADDING, y + PADDING, heading, bold=len(heading))
        # The rest of the label goes on where the heading ends, which monospacing makes exact.
        last, used = len(heading) - 1, len(heading[-1]) + 2
        self.text(x + PADDING + used * CHARACTER, y + PADDING + last * LINE, [lines[last][used:]])
        below = self.text(x + PADDING, y + PADDING + (last + 1) * LINE, lines[last + 1 :])
        if box.strip is not None:
            below = self.cells(x + PADDING, below, width, 0.7 * LINE, box.strip[None])
        size = width + 2 * PADDING, below + PADDING - y
        self.axes.add_patch(Rectangle((x, y), *size, fc=box.fill, ec=colour, lw=stroke))
        return self._reach(x + size[0], y + size[1])

    def _reach(self, x: float, y: float) -> float:
        self.right, self.bottom = max(self.right, x), max(self.bottom, y)
        return y


def _depth(node: Node) -> int:
    return max((1 + _depth(child) for child in node.children), default=0)


@contextlib.contextmanager
def page(stem: Path) -> Generator[Canvas]:
    """A canvas that is saved as ``stem.png`` and ``stem.pdf``, at the size of what was drawn."""
    with figure(stem) as drawing:
        drawing.set_layout_engine("none")
        canvas = Canvas(drawing.add_axes((0, 0, 1, 1)))
        yield canvas
        right, bottom = min(canvas.right, WIDTH) + MARGIN, canvas.bottom + MARGIN
        canvas.axes.set(xlim=(-MARGIN, right), ylim=(bottom, -MARGIN))
        canvas.axes.set_axis_off()
        drawing.set_size_inches(right + MARGIN, bottom + MARGIN)
