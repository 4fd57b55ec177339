"""A training run's selected weights in ``policy.npz``, and the experiments that they can serve."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ris_jax.agents.base import Weights
from ris_jax.experiments import programs
from ris_jax.experiments.arrays import from_arrays, to_arrays
from ris_jax.experiments.config import (
    SCENARIO_KEYWORDS,
    TRAINING_FIELDS,
    Choice,
    as_fields,
    build_scenario,
    class_and_fields,
    configure,
    prepared,
)
from ris_jax.experiments.digests import changed_inputs, input_digests
from ris_jax.experiments.evaluation import each_seed
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.folder import CONFIG, POLICY, RESULT, SEEN
from ris_jax.experiments.formats import read_json
from ris_jax.experiments.writing import write_npz
from ris_jax.fields import InputError, Natural, checked
from ris_jax.scenarios.base import Scenario, Trained
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.files.scenario import ChannelFile

COUNTED_BY = {"surface_positions": "surfaces", "user_positions": "users"}


def save_policy(folder: Path, scenario: Scenario, weights: Weights) -> None:
    """Write every seed's weights, with a leading seed axis, and which stored draws they saw."""
    if isinstance(scenario, ChannelFile):
        write_npz(folder / SEEN, {"marks": scenario.seen_marks()})
    write_npz(folder / POLICY, to_arrays(weights))


def saved_run(run: Path) -> dict[str, Any]:
    """The record of the training that made the policy in `run`, with its ``config``.

    That is its result, because ``config.json`` may already describe a longer run.
    """
    saved = _begun(run)
    if not (run / POLICY).is_file():
        raise InputError(f"run: {run} has not finished; repeat its train command to resume it")
    return read_json(run / RESULT) if (run / RESULT).exists() else saved


def continued(run: Path, steps: int | None = None, **others: Any) -> Experiment:
    """The training that began in `run`, finished or not, whatever the tuned settings are now."""
    for name in (name for name, value in others.items() if value is not None):
        raise InputError(f"{name} belongs to the run; with run=DIR, train can change only steps")
    return configure(**_begun(run)["config"] | ({} if steps is None else {"steps": steps}))


def scored_experiment(run: Path, saved: Mapping[str, Any]) -> Experiment:
    """That of a run of any command with this result, once it is sure that its data is unchanged."""
    config = saved["config"] | {"methods": None, "designs": None}
    scoring = {name: value for name, value in config.items() if name not in TRAINING_FIELDS}
    if "run" in scoring:
        experiment = reconfigure(Path(scoring.pop("run")), **scoring)[0]
    else:
        experiment = configure(**config) if config["agent"] else configure(learns=False, **scoring)
    if "data" in changed_inputs(saved.get("inputs"), input_digests(experiment)):
        raise InputError(f"run: the channels of {run} have changed since it was scored")
    return experiment


def reconfigure(
    run: Path, scenario: Choice = None, **settings: Any
) -> tuple[Experiment, list[str]]:
    """A run's experiment with only the given fields changed, and what a reader must then know.

    Another scenario, or another file, keeps just its `Scenario.policy_fields` from the run.
    """
    for name in TRAINING_FIELDS:
        if name in settings:
            raise InputError(f"{name} belongs to the trained run, and evaluate cannot change it")
    record = saved_run(run)
    saved = record["config"] | {"designs": None}
    parts = {part: saved.pop(part) for part in SCENARIO_KEYWORDS[1:] if part in saved}
    old = saved.pop("scenario") | parts
    trained = Trained(old, record, _seen_marks(run, old))
    kind, fields = class_and_fields("agent", saved.pop("agent"))
    if not isinstance(scenario, Scenario):
        scenario, same = _scenario_fields(trained, as_fields("scenario", scenario))
        saved |= {} if same else {"samples": None, "methods": None}
    elif isinstance(scenario, Downlink):
        given = scenario.given_fields()
        if scenario.focus_steps is None:
            scenario = scenario.carrying(focus_steps=old.get("focus_steps"))
        scenario = build_scenario(scenario, **{k: v for k, v in parts.items() if k not in given})
    if {"surface", "objective"} & set(settings):
        saved["methods"] = None
    if "seed" in settings:
        # The weights are fixed, so a seed can only mean other test draws.
        settings.setdefault("test_seed", settings.pop("seed"))
    settings = saved | settings
    built = build_scenario(scenario, *(settings.pop(name, None) for name in SCENARIO_KEYWORDS))
    experiment = prepared(built, kind.from_fields(fields), settings)
    built, caveats = experiment.scenario.for_policy(trained)
    built.draw_count(experiment.settings.samples)
    return experiment._replace(scenario=built), caveats


def load_weights(run: Path, experiment: Experiment) -> Weights:
    """The run's weights, stacked over seeds, once it is sure that they fit `experiment`."""
    scenario, agent, _ = experiment
    assert agent
    shapes = programs.policy_shapes(agent, scenario, experiment.seed_numbers)
    arrays = _read(run / POLICY)
    # Format 1 had no fine-tuning, so its axis-aligned tree comes from the actor.
    arrays = {name.replace("actor.", "axis.", 1): one for name, one in arrays.items()} | arrays
    try:
        return from_arrays(arrays, shapes)
    except ValueError as error:
        raise InputError(
            f"the policy in {run} was trained for other sizes than this scenario's: {error}"
        ) from None


def one_seed(run: Path, experiment: Experiment, seed: int | None) -> Weights:
    """The weights of one of the run's seeds, by default the first."""
    seeds = experiment.seed_numbers.tolist()
    seed = seeds[0] if seed is None else checked("seed", seed, Natural)
    if seed not in seeds:
        raise InputError(f"seed must be one of the run's, {seeds[0]} to {seeds[-1]}, not {seed}")
    return each_seed(load_weights(run, experiment))[seeds.index(seed)]


def _begun(run: Path) -> dict[str, Any]:
    if not (run / CONFIG).is_file():
        problem = f"has no {CONFIG}" if run.is_dir() else "is not a folder"
        raise InputError(f"run: {run} {problem}; give the out folder of a training run")
    saved = read_json(run / CONFIG)
    if saved["command"] != "train":
        raise InputError(f"run: {run} comes from {saved['command']}, which saves no policy")
    return saved


def _scenario_fields(trained: Trained, typed: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The fields to evaluate on, and whether they are the run's own scenario."""
    old = dict(trained.fields)
    same = all(typed.get(name, old[name]) == old[name] for name in ("name", "_target_"))
    if same and "path" not in typed:
        for points, count in COUNTED_BY.items():
            if isinstance(typed.get(points), list | tuple) and count in old:
                old[count] = len(typed[points])
        if isinstance(regions := typed.get("user_regions"), list | tuple) and len(regions) > 1:
            old["users"] = len(regions)
        if "split_seed" in old and trained.result["format"] == 1:
            old["direct"] = ChannelFile.direct_as_read(old)
        return old | typed, True
    chosen = {name: old[name] for name in ("_target_", "name") if same} | typed
    kind, _ = class_and_fields("scenario", chosen)
    kept = {name: old[name] for name in kind.policy_fields if name in old}
    if issubclass(kind, ChannelFile) and "split_seed" in old and "path" in typed:
        kept |= kind.layout_from(trained, typed)
    return kept | chosen, False


def _seen_marks(run: Path, old: Mapping[str, Any]) -> np.ndarray | None:
    if (run / SEEN).exists():
        return _read(run / SEEN)["marks"]
    if "split_seed" not in old:
        return None
    # Format 1 stored none, so they come from the file, if that is still there.
    names = ("path", "power_dbm", "noise_dbm", "bs_ris", "ris_user", "draws", "split_seed")
    fields = {name: old[name] for name in (*names, "test_fraction", "validation_fraction")}
    try:
        return ChannelFile(**fields, direct=ChannelFile.direct_as_read(old)).seen_marks()
    except InputError:
        return None


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None
