"""Plots every solver's and agent's rate against its time per draw, on the default `mmwave`.

Usage: python scripts/rate_against_time.py [FOLDER]
It trains the agents that are not yet under outputs/timed_agents. Run nothing else meanwhile.
"""

import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import ris_jax
from ris_jax.experiments import evaluation, policies
from ris_jax.experiments.comparison import compare
from ris_jax.experiments.config import configure
from ris_jax.experiments.methods import Row, table_rows
from ris_jax.experiments.statistics import paired_ratio
from ris_jax.experiments.writing import make_folder, write_csv
from ris_jax.report.style import figure, method_style

AGENTS = ("td3", "dqn", "ppo", "ppo_cdt", "direct")
"""On one-step episodes DDQN is DQN."""
SHOWN = ("", "_unrefined", "_hard")
SINGLE_DRAWS = 32
NEAR_THE_BEST = 0.9


def all_methods() -> dict[str, Any]:
    """The solvers, with `matched` refined as much as `direct` is, and each trained agent."""
    methods = table_rows(configure(learns=False, refine=configure(agent="direct").settings.refine))
    for agent in AGENTS:
        run = Path("outputs/timed_agents", agent)
        if not (run / "result.json").exists():
            ris_jax.train("mmwave", agent, out=run, methods=[])
        experiment, _ = policies.reconfigure(run, methods=[])
        own = table_rows(experiment, policies.load_weights(run, experiment))
        # An agent acts in its own formulation; draws and scores are the same in all of them.
        for method, (kind, (seed, *_), _) in own.items():
            if method.removeprefix(agent) not in SHOWN:
                continue
            methods[method] = Row(kind, [jax.tree_util.Partial(_within, seed, experiment.scenario)])
    return methods


def _within(method: Any, scenario: Any, _: Any, keys: Any, problems: Any) -> Any:
    return method(scenario, keys, problems)


def seconds_alone(method: Any, scenario: Any, chunks: list[Any]) -> float:
    """The mean time from handing over one draw to having its design."""
    method, scenario = jax.device_put((method, scenario))
    program = jax.jit(lambda chunk: chunk.design(method, scenario))
    jax.block_until_ready(program(chunks[0]))
    began = time.perf_counter()
    for chunk in chunks:
        jax.block_until_ready(program(chunk))
    return (time.perf_counter() - began) / len(chunks)


def measure() -> list[dict[str, Any]]:
    experiment, methods = configure(learns=False), all_methods()
    scenario, key = experiment.scenario, experiment.test_key
    outcomes = compare(scenario, methods, key, experiment.sample_count)
    rates = {name: outcome.scores["weighted_sum_rate"] for name, outcome in outcomes.items()}
    singles = [evaluation.load_chunk(scenario, key, np.array([i])) for i in range(SINGLE_DRAWS)]
    return [
        {"method": name}
        | dict(
            zip(
                ("share", "low", "high"),
                paired_ratio(rates[name], rates["ao_multistart"]),
                strict=True,
            )
        )
        | {"batched_ms": 1e3 * outcomes[name].seconds_per_sample}
        | {"alone_ms": 1e3 * seconds_alone(row.ways[0], scenario, singles)}
        for name, row in methods.items()
    ]


def plot(stem: Path, rows: list[dict[str, Any]]) -> None:
    with figure(stem, (7.6, 4.2)) as drawing:
        panels = drawing.subplots(2, 2, sharex="col", sharey="row", height_ratios=(3, 1))
        for (top, bottom), column, title in zip(
            panels.T, ("batched_ms", "alone_ms"), ("in batches", "one draw at a time"), strict=True
        ):
            for row in rows:
                share, low, high = (100 * row[name] for name in ("share", "low", "high"))
                style = method_style(row["method"]) | {"linestyle": "", "markersize": 6}
                axes = top if row["share"] > NEAR_THE_BEST else bottom
                axes.errorbar(
                    row[column],
                    share,
                    [[share - low], [high - share]],
                    label=row["method"],
                    **style,
                )
            top.set(title=title, xscale="log")
            bottom.set(xlabel="time per draw (ms)")
            bottom.margins(y=0.25)
            bottom.xaxis.set_major_formatter("{x:g}")
        drawing.supylabel("sum rate (% of ao_multistart)", fontsize="medium")
        handles = [
            handle for axes in panels[:, 0] for handle in axes.get_legend_handles_labels()[0]
        ]
        drawing.legend(handles=handles, loc="outside right upper")


if __name__ == "__main__":
    ris_jax.use_all_cores()
    folder = Path(sys.argv[1] if sys.argv[1:] else "outputs/rate_against_time")
    make_folder(folder)
    measured = measure()
    write_csv(folder / "rate_against_time.csv", measured)
    plot(folder / "rate_against_time", measured)
