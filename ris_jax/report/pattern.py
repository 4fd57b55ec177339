"""Where the surfaces of a saved design send each stream, with the users marked."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ris_jax.compiling import Program
from ris_jax.experiments import policies
from ris_jax.experiments.designs import read_designs
from ris_jax.experiments.evaluation import load_chunk
from ris_jax.experiments.folder import SOLUTION
from ris_jax.experiments.writing import make_folder, require_free, write_plain_csv
from ris_jax.fields import InputError, Natural, checked, require_known
from ris_jax.physics import Channels, abs2, matmul
from ris_jax.physics.arrays import grid_steering
from ris_jax.report.result import Result, load_result
from ris_jax.report.style import COLOURS, PAGE_INCHES, figure
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.geometry import grid_columns
from ris_jax.scenarios.rician import Rician
from ris_jax.solvers import Design, Problem

STEM, USERS = "pattern", "pattern_users"
RANGE_DB, MOST_PANELS, PANELS_ACROSS = 30, 12, 4
POINTS_A_BEAM, LEAST_POINTS, MOST_POINTS = 4, 61, 401
SHADING: dict[str, Any] = {"cmap": "Blues", "vmin": -RANGE_DB, "vmax": 0, "rasterized": True}


class Pattern(NamedTuple):
    """Directions are cosines across the columns and up the rows."""

    across: np.ndarray
    up: np.ndarray
    gain_db: np.ndarray
    """``[surfaces, streams, across, up]``, from the strongest. NaN where there is no direction."""
    users: np.ndarray
    """``[surfaces, users, 2]``: the direction of each user's strongest path."""


def pattern(
    run: str | Path | None = None,
    *,
    methods: str | list[str] | None = None,
    draw: int = 0,
    out: str | Path | None = None,
) -> Path:
    """Draw the far-field pattern of one method's design on one test draw, and return `out`.

    The method is by default the run's agent or else its best solver, and `out` the folder
    ``pattern`` in the run.
    """
    if run is None:
        raise InputError("pattern needs run=DIR, the out folder of a downlink's run")
    result = load_result(checked("run", run, str))
    name, *others = [methods] if isinstance(methods, str) else methods or [_foremost(result)]
    if others:
        raise InputError("methods: pattern draws one method at a time")
    require_known(name, result.methods, "method")
    if checked("draw", draw, Natural) >= (count := result.summary["samples"]):
        raise InputError(f"draw must be below {count}, the number of test draws, not {draw}")
    folder = result.folder / STEM if out is None else Path(checked("out", out, str)).expanduser()
    require_free(folder, [f"{STEM}.{kind}" for kind in ("png", "pdf", "csv")] + [f"{USERS}.csv"])
    found = pattern_of(*_saved_design(result, name, draw))
    make_folder(folder)
    _draw(folder, found, f"{name}, test draw {draw}")
    return folder


def _foremost(result: Result) -> str:
    first, entry = next(iter(result.methods.items()))
    return first if entry["kind"] == "agent" else result.summary["best_solver"] or first


def pattern_of(scenario: Downlink, problem: Problem, design: Design) -> Pattern:
    """A stream's pattern is the one on its own user's side of the surface."""
    columns = grid_columns(scenario.elements, scenario.columns)
    sizes = columns, scenario.elements // columns
    spacing = scenario.element_spacing_wavelengths if isinstance(scenario, Rician) else 0.5
    halves = (int(POINTS_A_BEAM * size * spacing) for size in sizes)
    across, up = (np.linspace(-1, 1, np.clip(2 * n + 1, LEAST_POINTS, MOST_POINTS)) for n in halves)
    cosines = np.stack(np.meshgrid(across, up, indexing="ij"), -1)
    directions, tilt = cosines.reshape(-1, 2), np.sum(cosines**2, -1)
    sent, likeness = jax.device_get(_toward(problem, design, sizes, spacing, directions))
    if not sent.any():
        raise InputError("this design sends nothing through a surface; choose another method")
    # A single row or column cannot tell some directions apart, and the middle one stands for them.
    likeness = likeness * np.where(tilt <= 1, 1 - 1e-4 * tilt, 0).reshape(-1, 1, 1)
    sent = np.moveaxis(sent, 0, -1).reshape(*sent.shape[1:], *tilt.shape)
    sent = np.where(tilt <= 1, sent, np.nan)
    gain_db = 10 * np.log10(np.maximum(sent / np.nanmax(sent), 1e-12))
    return Pattern(across, up, gain_db, directions[likeness.argmax(0)])


def _in_each_direction(
    problem: Problem, design: Design, sizes: tuple[int, int], spacing: float, cosines: Array
) -> tuple[Array, Array]:
    """For each surface and user: the power of its stream, and the likeness to its channel."""
    links: Any = problem.channels

    def one(cosine: Array) -> tuple[Array, Array]:
        row = grid_steering(*sizes, cosine[0], cosine[1], spacing)

        def through(surface: Array) -> Array:
            ris_user = jnp.broadcast_to(surface[:, None, None] * row, links.ris_user.shape)
            there = problem._replace(channels=Channels(0 * links.direct, links.bs_ris, ris_user))
            return abs2(jnp.sum(there.link(design.reflection).h * design.precoder.T, 1))

        likeness = abs2(matmul(links.ris_user, row.conj()))
        return jax.vmap(through)(jnp.eye(len(links.bs_ris))), likeness

    return jax.lax.map(one, cosines, batch_size=LEAST_POINTS)


_toward = Program(_in_each_direction, static_argnames="sizes")


def _saved_design(result: Result, name: str, draw: int) -> tuple[Downlink, Problem, Design]:
    run = result.folder
    experiment = policies.scored_experiment(run, result.summary)
    scenario = experiment.scenario
    if not isinstance(scenario, Downlink) or scenario.frames:
        raise InputError(f"run: pattern is for a downlink whose users stand still, not for {run}")
    chunk = load_chunk(scenario, experiment.test_key, np.array([draw]))
    problem = scenario.problem(jax.tree.map(lambda leaf: leaf[0], chunk.problems.true))
    if not isinstance(problem.channels, Channels):
        raise InputError("run: pattern needs bs_ris and ris_user apart, and this has a cascade")
    designs = read_designs(str(run / SOLUTION), scenario, experiment.sample_count)
    return scenario, problem, Design(*(part[draw] for part in designs[name]))


def _draw(folder: Path, found: Pattern, title: str) -> None:
    peaks = np.nanmax(found.gain_db, (2, 3))
    strong = sorted(np.argwhere(peaks > -RANGE_DB).tolist(), key=lambda at: -peaks[*at])
    shown = sorted(strong[:MOST_PANELS])
    across = min(len(shown), PANELS_ACROSS)
    down = -(-len(shown) // across)
    size = min(PAGE_INCHES, 2.1 * across + 1.4), (1.75 if across > 2 else 2.2) * down + 0.6
    with figure(folder / STEM, size, {"font.size": 8, "axes.grid": False}) as drawing:
        panels = [drawing.add_subplot(down, across, 1 + n) for n in range(len(shown))]
        for axes, (surface, stream) in zip(panels, shown, strict=True):
            gain_db = found.gain_db[surface, stream].T
            mesh = axes.pcolormesh(found.across, found.up, gain_db, **SHADING)
            for user, (x, y) in enumerate(found.users[surface]):
                colour = COLOURS[1] if user == stream else "white"
                box = {"boxstyle": "circle,pad=0.15", "facecolor": colour, "linewidth": 0.5}
                axes.text(x, y, str(user), size=7, ha="center", va="center", bbox=box, alpha=0.9)
            axes.set(aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
            axes.set_title(f"surface {surface}, stream {stream}", size="medium")
        drawing.colorbar(mesh, ax=panels, shrink=0.8, label="power (dB from the peak)")
        drawing.suptitle(f"{title}; numbers are users", size="medium")
        drawing.supxlabel("direction cosine across the columns", size="medium")
        drawing.supylabel("direction cosine up the rows", size="medium")
    rows = [
        {"surface": g, "stream": k, "across": found.across[i], "up": found.up[j], "gain_db": value}
        for g, k in shown
        for (i, j), value in np.ndenumerate(found.gain_db[g, k])
        if np.isfinite(value)
    ]
    write_plain_csv(folder / STEM, rows)
    places = np.ndindex(found.users.shape[:2])
    names = "surface", "user", "across", "up"
    write_plain_csv(
        folder / USERS, [dict(zip(names, (*at, *found.users[at]), strict=True)) for at in places]
    )
