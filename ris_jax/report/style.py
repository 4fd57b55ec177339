"""One look for every plot, and saving without touching matplotlib's global state."""

import contextlib
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ris_jax.experiments.writing import replacing

# Okabe and Ito's colours stay apart for colour-blind readers; markers and dashes do in greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
COLUMN_INCHES, PAGE_INCHES = 3.5, 7.16
"""The widths of a two-column paper."""
FILLS = ("full", "left", "none")
# Places in `COLOURS` and `MARKERS`. Methods that are drawn together differ in their markers.
METHODS = {
    "td3": (0, 0),
    "dqn": (1, 1),
    "ddqn": (0, 2),
    "ppo": (2, 1),
    "ppo_cdt": (0, 3),
    "ppo_cdt_hard": (1, 7),
    "ppo_cdt_rules": (3, 5),
    "direct": (3, 0),
    "direct_unrefined": (5, 7),
    "ao": (2, 2),
    "ao_multistart": (6, 6),
    "matched": (3, 3),
    "matched_refined": (4, 5),
    "equal_shares": (5, 1),
    "sdr": (1, 5),
    "exhaustive": (4, 7),
    "random_wmmse": (4, 4),
    "random_best": (4, 4),
    "random_zf": (5, 5),
    "no_ris": (6, 7),
    "dp": (6, 6),
    "sca": (2, 4),
    "bandit": (1, 2),
    "random": (4, 4),
    "best_beam": (6, 6),
    "blind": (1, 5),
    "lmmse": (4, 4),
    "lmmse_designed": (2, 2),
    "position_filter": (0, 3),
    "sac": (2, 5),
    "ddpg": (4, 2),
    "strongest_user": (1, 6),
    "search": (3, 2),
    "anew": (4, 4),
    "kalman": (5, 2),
    "sweep": (2, 5),
    "neighbours": (1, 1),
    "outdated": (2, 2),
    "perfect": (6, 6),
}

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.grid": True,
    # Placing a title by itself would measure every tick at each drawing.
    "axes.titley": 1.0,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    # Names come from users, and a dollar sign in one is just a dollar sign.
    "text.parse_math": False,
}


def line_style(position: int) -> dict[str, Any]:
    """Colour and dashes for the line at this position in a plot."""
    return {"color": COLOURS[position % len(COLOURS)], "linestyle": DASHES[position % len(DASHES)]}


def method_style(name: str, variant: int = 0) -> dict[str, Any]:
    """The colour and marker that this method has in every plot; an unlisted name is hashed.

    Variants of one method, from 0 to 2, differ in their dashes and in how the marker is filled.
    """
    colour, marker = METHODS.get(name) or divmod(zlib.crc32(name.encode()), len(MARKERS))
    return {
        "color": COLOURS[colour % len(COLOURS)],
        "marker": MARKERS[marker],
        "linestyle": ("-", "--", ":")[variant],
        "fillstyle": FILLS[variant],
    }


@contextlib.contextmanager
def figure(
    stem: Path,
    size_inches: tuple[float, float] = (5.5, 3.4),
    settings: dict[Any, Any] | None = None,
) -> Generator[Figure]:
    """A figure that is saved as ``stem.png`` and ``stem.pdf`` when the block ends."""
    with mpl.rc_context(SETTINGS | (settings or {})):
        drawing = Figure(size_inches, SETTINGS["savefig.dpi"], layout="constrained")
        FigureCanvasAgg(drawing)
        yield drawing
        # Saving would draw everything once more for the layout, and again for each format.
        if layout := drawing.get_layout_engine():
            layout.execute(drawing)
        drawing.set_layout_engine(None)
        for kind in ("png", "pdf"):
            with replacing(stem.with_name(f"{stem.name}.{kind}")) as file:
                drawing.savefig(file, format=kind)
