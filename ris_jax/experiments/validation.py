"""Choosing each seed's weights on its own validation draws, with the programs that score a test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ris_jax.agents.base import Weights
from ris_jax.experiments.evaluation import (
    chunk_size,
    chunks,
    design,
    each_seed,
    filled,
    policy_method,
    score,
)
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.keys import Stream, stream_key

FEW_DRAWS = 16


class Selection(NamedTuple):
    """For each seed, the weights that did best on its validation draws so far."""

    weights: Weights
    score: Any
    iteration: Any

    def with_better(self, other: "Selection") -> "Selection":
        """Each seed's better one, or `other`'s on a tie."""
        better = other.score >= self.score
        return jax.tree.map(
            lambda new, old: np.where(better, new.T, old.T).T.astype(old.dtype), other, self
        )


class Validation:
    """The draws of every seed of every point. Seeds take turns, so working memory is one's."""

    def __init__(self, points: Sequence[Experiment]) -> None:
        scenario, _, settings = points[0]
        self.count = scenario.draw_count(settings.validation_samples, "validation")
        own, tested = (chunk_size(scenario, n) for n in (self.count, points[0].sample_count))
        # Some padding or a few more calls cost less than compiling for another size.
        size = tested if own / 4 <= tested <= max(2 * own, FEW_DRAWS) else own
        self.members = [
            (point, list(chunks(point.scenario, key, self.count, 0, "validation", size)))
            for point in points
            for key in (stream_key(seed, Stream.VALIDATION) for seed in point.seed_numbers)
        ]

    def __call__(self, weights: Weights, iteration: int) -> tuple[Selection, np.ndarray]:
        """These stacked weights as a selection, and their first metric as ``[members, draws]``."""
        worths, metrics = [], []
        for own, (point, draws) in zip(each_seed(weights), self.members, strict=True):
            scenario, agent, _ = point
            assert agent
            method, scores = policy_method(type(agent).act, agent, own), None
            for rows, chunk in draws:
                found = score(scenario, chunk, design(method, scenario, chunk))
                scores = filled(scores, found, rows, self.count)
            assert scores
            worths.append(np.mean(np.asarray(scenario.selection_score(scores))))
            metrics.append(scores[scenario.metrics[0].name])
        now = Selection(weights, np.array(worths), np.full(len(worths), iteration))
        return now, np.stack(metrics)
