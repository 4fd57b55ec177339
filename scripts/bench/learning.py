"""Checks, untimed, that the libraries learn equally well with the benchmark's settings."""

import gymnasium
import numpy as np

from scripts.bench.tasks import TASKS, Learners, Task
from scripts.bench.training import SIDES

SEEDS, EPISODES, CHECKS = 3, 3, 8
STEPS = {"dqn": 16_000, "td3": 12_000, "ppo": 131_072}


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


def main() -> None:
    print(
        "| task | steps | library | each seed's mean return in the second half |\n|---|---|---|---|"
    )
    for name, task in TASKS.items():
        for side, build in SIDES.items() if task.classic else ():
            learners, returns = build(task, SEEDS), []
            for check in range(CHECKS):
                learners.advance(STEPS[task.agent] // CHECKS // task.steps_per_iteration)
                if check >= CHECKS // 2:
                    returns.append([mean_return(task, learners, seed) for seed in range(SEEDS)])
            each = ", ".join(f"{value:.0f}" for value in np.mean(returns, 0))
            print(f"| {name} | {STEPS[task.agent]:,} | {side} | {each} |", flush=True)


if __name__ == "__main__":
    main()
