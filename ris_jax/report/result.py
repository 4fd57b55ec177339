"""A finished run, as the Python calls return it."""

import csv
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.experiments import folder as files
from ris_jax.experiments.formats import read_json
from ris_jax.fields import InputError
from ris_jax.report.table import format_table


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """A finished run's folder and its ``result.json``. It prints as the table."""

    folder: Path
    summary: dict[str, Any]

    @property
    def methods(self) -> dict[str, dict[str, Any]]:
        """Each method's ``mean``, ``ci95``, ``seconds_per_sample`` and more."""
        return self.summary["methods"]

    @property
    def validation_score(self) -> float:
        """The selected policies' mean metric on their validation draws: the number to tune on."""
        if "training" not in self.summary:
            raise InputError(f"{self.folder} is not a training run, so it has no validation score")
        with (self.folder / f"{files.CURVE}.csv").open(encoding="utf-8") as file:
            curve = {int(row["step"]): row for row in csv.DictReader(file)}
        chosen = enumerate(
            self.summary["training"]["selected_steps"], self.summary["config"]["seed"]
        )
        return float(np.mean([float(curve[step][f"seed_{seed}"]) for seed, step in chosen]))

    def solution(self) -> dict[str, np.ndarray]:
        """The arrays of ``solution.npz``."""
        return self._arrays(files.SOLUTION)

    def scores(self) -> dict[str, np.ndarray]:
        """The arrays of ``scores.npz``: ``NAME_metric`` for each seed and draw."""
        return self._arrays(files.SCORES)

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        if not (self.folder / name).is_file():
            raise InputError(f"{self.folder} has no {name}; evaluate or solve writes one")
        with np.load(self.folder / name, allow_pickle=False) as arrays:
            return dict(arrays)

    def __repr__(self) -> str:
        return format_table(self.summary)


def load_result(folder: str | Path) -> Result:
    """The result that `train`, `solve` or `evaluate` left in `folder`."""
    folder = Path(folder).expanduser()
    return Result(folder, read_json(folder / files.RESULT))
