"""A run's selected weights in ``policy.npz``: plain arrays with a leading seed axis."""

import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ris_jax.experiments import trainer
from ris_jax.experiments.config import Experiment
from ris_jax.experiments.folder import CONFIG, POLICY, read_json, write_npz
from ris_jax.experiments.trees import from_arrays, to_arrays
from ris_jax.fields import InputError


def save_policy(folder: Path, weights: Any) -> None:
    """Write every seed's weights."""
    write_npz(folder / POLICY, to_arrays(weights))


def saved_config(run: Path) -> dict[str, Any]:
    """The resolved config of the training run in `run`."""
    if not (run / CONFIG).is_file():
        problem = f"has no {CONFIG}" if run.is_dir() else "is not a folder"
        raise InputError(f"run: {run} {problem}; give the out folder of a training run")
    saved = read_json(run / CONFIG)
    if saved["command"] != "train":
        raise InputError(f"run: {run} comes from {saved['command']}, which saves no policy")
    if not (run / POLICY).is_file():
        raise InputError(f"run: {run} has not finished; repeat its train command to resume it")
    return saved["config"]


def load_policy(run: Path, experiment: Experiment) -> Any:
    """The run's weights, stacked over seeds, once it is sure that they can serve `experiment`."""
    scenario, agent, _ = experiment
    assert agent
    scenario.check_policy(saved_config(run)["scenario"])
    try:
        with (run / POLICY).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {run / POLICY}: {error}") from None
    try:
        return from_arrays(arrays, trainer.policy_shapes(agent, scenario, experiment.seed_numbers))
    except ValueError as error:
        raise InputError(
            f"the policy in {run} was trained for other sizes than this scenario's: {error}"
        ) from None


def each_seed(weights: Any) -> list[Any]:
    """Stacked weights as one pytree for each seed."""
    weights = jax.device_get(weights)
    count = len(jax.tree.leaves(weights)[0])
    return [
        jax.device_put(jax.tree.map(lambda leaf, seed=seed: leaf[seed], weights))
        for seed in range(count)
    ]
