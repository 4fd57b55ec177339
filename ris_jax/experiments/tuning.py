"""Giving a baseline its best settings, on draws that no method is scored on."""

import functools
from typing import Any

import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from ris_jax.experiments.evaluation import chunk_size, design, score, training_chunk
from ris_jax.experiments.sharding import padded_rows, spread
from ris_jax.scenarios.base import Scenario, WithPrior

PASSES = 3


def best_settings(
    method: WithPrior, prior: Any, scenario: Scenario, key: PRNGKeyArray, count: int
) -> dict[str, np.float32]:
    """Each setting in turn moves through its values while that gains.

    The draws come in chunks like those of a test of `count`, so that both share one program.
    """
    if not method.options:
        return {}
    size = len(padded_rows(chunk_size(scenario, count)))
    starts = range(0, min(count, method.draws), size)
    draws = [spread(training_chunk(scenario, key, first + np.arange(size))) for first in starts]

    @functools.cache
    def worth(**places: int) -> float:
        way = Partial(method.apply, prior, method.settings(places))
        scores = [score(scenario, chunk, design(way, scenario, chunk)) for chunk in draws]
        return float(np.mean([scenario.selection_score(one) for one in scores]))

    places = method.middle
    for name in [*method.options] * PASSES:
        for step in (1, -1):
            while 0 <= places[name] + step < len(method.options[name]):
                tried = places | {name: places[name] + step}
                if not worth(**tried) > worth(**places):
                    break
                places = tried
    return method.settings(places)
