"""Checks, untimed, that the libraries learn equally well with the benchmark's settings.

``python -m scripts.bench.learning [PATTERN]`` runs the rows whose "task, library" matches.
"""

import re
import sys

import gymnasium
import numpy as np

from ris_jax.experiments.statistics import interval
from scripts.bench.tasks import TASKS, Learners, Task
from scripts.bench.training import build

EPISODES, CHECKS = 3, 8
STEPS = {"dqn": 16_000, "td3": 12_000, "ddpg": 8000, "sac": 8000, "ppo": 131_072}
SEEDS = {"dqn": 16, "td3": 3, "ddpg": 5, "sac": 5, "ppo": 3}
CLASSIC = {name: task for name, task in TASKS.items() if task.classic}
CLASSIC["ddpg, Pendulum"] = TASKS["td3, Pendulum"]._replace(agent="ddpg")


def mean_return(task: Task, learners: Learners, seed: int) -> float:
    """Of the greedy policy, on the same Gymnasium episodes for every library."""
    env, total = gymnasium.make(task.environment), 0.0
    for episode in range(EPISODES):
        features, ended = env.reset(seed=episode)[0], False
        while not ended:
            action = np.asarray(learners.act(seed, features))
            features, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
    return total / EPISODES


def late_returns(task: Task, learners: Learners, seeds: int) -> np.ndarray:
    """Each seed's mean return over the second half of its training."""
    returns = []
    for check in range(CHECKS):
        learners.advance(STEPS[task.agent] // CHECKS // task.steps_per_iteration)
        if check >= CHECKS // 2:
            returns.append([mean_return(task, learners, seed) for seed in range(seeds)])
    return np.mean(returns, 0)


def main(pattern: str = "") -> None:
    print("| task | steps | seeds | library | mean return | least | most |\n" + "|---" * 7 + "|")
    for name, task in CLASSIC.items():
        for side in ("ours", "rejax", "sb3"):
            if (side, task.agent) == ("rejax", "ddpg") or not re.search(pattern, f"{name}, {side}"):
                continue
            each = late_returns(task, build(side, task, seeds := SEEDS[task.agent]), seeds)
            mean, _, high = interval(each[:, None])
            cells = f"{mean:.0f} ± {high - mean:.0f} | {each.min():.0f} | {each.max():.0f}"
            print(f"| {name} | {STEPS[task.agent]:,} | {seeds} | {side} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
