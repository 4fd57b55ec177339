"""The methods of an experiment, under the names that they have in its results."""

from typing import Any

import jax
from jax.tree_util import Partial
from jaxtyping import Array

from ris_jax.experiments.config import Experiment
from ris_jax.experiments.evaluation import policy_method
from ris_jax.experiments.policies import each_seed
from ris_jax.scenarios.base import Scenario

REFINED, UNREFINED = "_refined", "_unrefined"


def contenders(experiment: Experiment, weights: Any = None) -> dict[str, list[Partial]]:
    """Each way for the agent to act, once for each seed, and then each baseline.

    With ``refine`` an agent's name is its refined design, and the baselines that are a start for
    the same step get it too, to show what learning adds.
    """
    scenario, agent, settings = experiment
    methods = {}
    if agent:
        seeds = each_seed(weights)
        for name, act in agent.policies().items():
            methods[name] = own = [policy_method(act, agent, one) for one in seeds]
            if settings.refine:
                methods[name] = [Partial(_then_refine, one, settings.refine) for one in own]
                methods[name + UNREFINED] = own
    for name in experiment.methods:
        methods[name] = [Partial(scenario.methods()[name])]
        if settings.refine and name in scenario.refines:
            methods[name + REFINED] = [Partial(_then_refine, methods[name][0], settings.refine)]
    return methods


def _then_refine(
    method: Partial, rounds: int, scenario: Scenario, keys: Array, problems: Any
) -> Any:
    solutions = method(scenario, keys, problems)
    return jax.vmap(scenario.refine, (0, 0, None))(problems, solutions, rounds)
