"""One look for every plot, and saving without touching matplotlib's global state."""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from ris_jax.experiments.folder import replacing

# Okabe and Ito's colours stay apart for colour-blind readers; markers and dashes do in greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
# Fixed places keep the methods that are often drawn together apart; any other name is hashed.
METHODS = (
    *("td3", "dqn", "ao", "matched", "random_wmmse", "random_zf", "ao_multistart", "no_ris"),
    *("direct", "ddqn", "ppo", "ppo_cdt", "matched_refined", "direct_unrefined", "exhaustive"),
    *("ppo_cdt_hard", "ppo_cdt_rules"),
)

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.grid": True,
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


def method_style(name: str) -> dict[str, Any]:
    """The colour, marker and dashes that this method has in every plot."""
    place = METHODS.index(name) if name in METHODS else zlib.crc32(name.encode())
    return line_style(place) | {"marker": MARKERS[place % len(MARKERS)]}


@contextlib.contextmanager
def figure(stem: Path, size_inches: tuple[float, float] = (5.5, 3.4)) -> Iterator[Figure]:
    """A figure that is saved as ``stem.png`` and ``stem.pdf`` when the block ends."""
    with mpl.rc_context(SETTINGS):
        drawing = Figure(figsize=size_inches, layout="constrained")
        yield drawing
        for kind in ("png", "pdf"):
            with replacing(stem.with_name(f"{stem.name}.{kind}")) as file:
                drawing.savefig(file, format=kind)
