"""An output folder: it holds one run, has one writer, and loses no file of the user's."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ris_jax.experiments import checkpoints, writing
from ris_jax.experiments.formats import FORMAT, comparable, read_json
from ris_jax.experiments.plans import Plan
from ris_jax.fields import InputError

CONFIG, RESULT, SOLUTION, POLICY = "config.json", "result.json", "solution.npz", "policy.npz"
SCORES, SEEN, SCORING = "scores.npz", "seen_draws.npz", ".scoring"
CURVE, CHECKPOINTS, CHANNELS = "learning_curve", "checkpoints", "channels.npz"
LOG, BOARD = "training", "tensorboard"
JOB, ERROR = "job.txt", "error.txt"
FLIGHT_FILES: tuple[str, ...] = ("flight_above.p[nd][gf]", "flight_3d.p[nd][gf]", "flight_map.csv")
FLIGHT_FILES += ("flight_height.p[nd][gf]", "flight_places.csv", "flight_path_*.csv")
TRACK_FILES = tuple(
    f"{stem}.{kind}" for stem in ("over_time", "paths") for kind in ("png", "pdf", "csv")
)
GRID = "grid"
"""The command of a folder that holds a grid's checkpoints, and its points as subfolders."""


class Shelf:
    """The runs that lie directly under `root`, found by what they are and not by their names."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, plan: Plan, same_steps: bool = False) -> Path | None:
        """The folder that holds this run."""
        for folder, saved, fields in self._runs.get(_coarse(plan.fields), ()):
            too_far = same_steps and fields["steps"] != plan.fields["steps"]
            if not too_far and not plan.mismatch(saved, fields):
                return folder
        return None

    def place(self, plan: Plan) -> Path:
        """That folder, or else a new one named after the run."""
        identity = json.dumps([plan.fields | {"steps": None}, plan.inputs], sort_keys=True)
        names = [plan.config[part]["name"] for part in ("scenario", "agent") if plan.config[part]]
        name = writing.safe_name("-".join([*names, short_digest(identity)]))
        return (
            self.root / name if (self.root / name).exists() else self.find(plan) or self.root / name
        )

    @functools.cached_property
    def _runs(self) -> dict[str, list[tuple[Path, dict[str, Any], dict[str, Any]]]]:
        runs: dict[str, list[Any]] = {}
        for path in sorted(self.root.glob(f"*/{CONFIG}")):
            with contextlib.suppress(InputError):
                fields = comparable((saved := read_json(path))["config"])
                runs.setdefault(_coarse(fields), []).append((path.parent, saved, fields))
        return runs


def short_digest(text: str) -> str:
    """For a folder's name."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def stored_steps(folder: Path) -> int | None:
    """The length of the run whose result is in `folder`."""
    return read_json(folder / RESULT)["config"]["steps"] if (folder / RESULT).exists() else None


@contextlib.contextmanager
def claimed(
    folder: Path, plan: Plan, names: Iterable[str] = (), overwrite: bool = False
) -> Generator[None]:
    """Hold `folder` for this run, which will write files that match `names`.

    Refuses one that is busy, holds another run, or has one of those files from elsewhere.
    """
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(writing.locked(folder / ".lock"))
        except BlockingIOError:
            raise InputError(f"out: another process is writing to {folder}") from None
        if (folder / CONFIG).exists():
            _take_over(folder, plan, overwrite)
        elif (folder / CHECKPOINTS).exists() and plan.command in ("train", GRID):
            raise InputError(f"out: {folder} already holds a {CHECKPOINTS}; choose another folder")
        writing.require_free(folder, names)
        if overwrite:
            writing.remove_ours(folder, keep=[CONFIG])
            writing.remove_ours(folder / SCORING)
            if plan.command in ("train", GRID):
                checkpoints.discard(folder / CHECKPOINTS)
        stored = {"command": plan.command, "config": plan.config, "inputs": plan.inputs}
        writing.write_json(folder / CONFIG, {"format": FORMAT, **stored})
        writing.remove_ours(folder, ERROR)
        try:
            yield
        except Exception as error:
            note_failure(folder, error)
            raise


def note_failure(folder: Path, error: Exception) -> None:
    """Leave the reason for ``report``, unless the disk has failed or the name is taken."""
    with contextlib.suppress(InputError):
        writing.write_text(folder / ERROR, str(error))


def _take_over(folder: Path, plan: Plan, overwrite: bool) -> None:
    saved = read_json(folder / CONFIG)
    same_command = saved["command"] == plan.command
    if (held := plan.mismatch(saved)) and not (overwrite and same_command):
        remedy = ", or start again with overwrite=true" * same_command
        if same_command and plan.command == "train":
            remedy += f"; train run={folder} goes on with the stored config"
        raise InputError(f"out: {folder} holds {held}; choose another folder{remedy}")
    if plan.command in ("train", GRID) and not overwrite:
        agent = plan.experiment.agent
        assert agent
        stride, asked = agent.steps_per_iteration, plan.experiment.settings.steps
        iterations = checkpoints.saved_iterations(folder / CHECKPOINTS)
        reached = max(stored_steps(folder) or 0, stride * max(iterations, default=0))
        if -(-reached // stride) > -(-asked // stride):
            raise InputError(
                f"steps: {folder} has already reached step {reached}; ask for at least that, "
                "choose another out, or start again with overwrite=true"
            )
    if saved["format"] == 1 or not (folder / writing.LEDGER).exists():
        writing.adopt(_written_without_a_list(folder, saved["command"]))
    writing.adopt([folder / CONFIG])


def _written_without_a_list(folder: Path, command: str) -> Iterator[Path]:
    patterns = [ERROR, CHANNELS] if command == "sample" else [ERROR, RESULT, SOLUTION, SCORES]
    patterns += [POLICY, SEEN, f"{CURVE}_test.csv"] * (command == "train")
    patterns += [f"{CURVE}.{kind}" for kind in ("csv", "png", "pdf") if command == "train"]
    if (folder / "flight_places.csv").exists():
        patterns += FLIGHT_FILES
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        yield path
        if path.name in (SOLUTION, CHANNELS) and _copies(path.with_suffix(".mat"), path):
            yield path.with_suffix(".mat")


def _copies(mat: Path, npz: Path) -> bool:
    """Whether a MATLAB file has just the arrays of its namesake."""
    try:
        with np.load(npz, allow_pickle=False) as arrays:
            copied = scipy.io.loadmat(mat, spmatrix=False)
            names = {name for name in copied if not name.startswith("__")}
            return names == set(arrays) and all(
                np.array_equal(copied[name].ravel(), arrays[name].ravel()) for name in names
            )
    except Exception:
        return False


def _coarse(fields: dict[str, Any]) -> str:
    """What narrows a search to a few runs."""
    return json.dumps(
        [fields.get(name) for name in ("scenario.name", "agent.name", "seed", "bits")]
    )
