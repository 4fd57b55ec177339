"""Measure the tree against the MLP and the baselines in the secure scenario (docs/secure.md).

    python scripts/measure_secure.py OUT

Finished runs in OUT are reused.
"""

import argparse
import runpy
from pathlib import Path

import jax
import numpy as np

import ris_jax
from ris_jax.agents.ppo_tree import act_hard
from ris_jax.experiments import policies
from ris_jax.experiments.comparison import compare
from ris_jax.experiments.methods import Row, table_rows
from ris_jax.experiments.statistics import interval, paired_ratio
from ris_jax.report.explain.subject import visited

BASELINES = ("random", "search", "bandit", "best_beam")
RATIOS = (
    *(("ppo_cdt_hard", other) for other in ("best_beam", "ppo", "search", "random", "bandit")),
    *((f"ppo_cdt_{way}", "ppo_cdt_hard") for way in ("pruned", "axis", "rules")),
)


def print_scores(runs: list[Path]) -> None:
    """Every policy and baseline on the same layouts, which pairs the ratios."""
    methods: dict[str, Row] = {}
    for run in runs:
        experiment, _ = policies.reconfigure(run, methods=BASELINES)
        methods |= table_rows(experiment, policies.load_weights(run, experiment))
    outcomes = compare(experiment.scenario, methods, experiment.test_key, experiment.sample_count)
    for name, outcome in outcomes.items():
        print(name, *(f"{key} {shown(interval(x))}" for key, x in outcome.scores.items()), sep="  ")
    for above, below in RATIOS:
        ratio = paired_ratio(outcomes[above].scores["reward"], outcomes[below].scores["reward"])
        print(f"{above} / {below}", shown(ratio))


def print_explanations(run: Path) -> None:
    """For each seed, the number of rules, and how often ``policy.py`` is the hard tree."""
    experiment, _ = policies.reconfigure(run)
    scenario, agent = experiment.scenario, experiment.agent
    assert agent
    env = scenario.environment(agent.discrete)
    each = policies.each_seed(policies.load_weights(run, experiment))
    for seed, weights in zip(experiment.seed_numbers.tolist(), each, strict=True):
        folder = ris_jax.explain(run, out=run / f"explain_{seed}", seed=seed)
        act = runpy.run_path(str(folder / "policy.py"))["act"]
        seen = visited(agent, scenario, jax.random.fold_in(experiment.test_key, seed), weights)
        expected = act_hard(agent, weights, env, None, seen)[:, 0]
        same = np.equal([act(state) for state in seen.features.tolist()], np.array(expected))
        rules = (folder / "short_rules.txt").read_text(encoding="utf-8").count("else:") + 1
        print(f"seed {seed}: {rules} rules; policy.py agrees on {same.sum()} of {same.size} states")


def shown(estimate: tuple[float, float, float]) -> str:
    """A mean and the half-width of its 95% interval."""
    mean, _, high = estimate
    return f"{mean:.3f} ± {high - mean:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    tree, mlp = (
        ris_jax.train("secure", agent, seeds=5, methods=[], out=out / agent).folder
        for agent in ("ppo_cdt", "ppo")
    )
    print_scores([tree, mlp])
    print_explanations(tree)
