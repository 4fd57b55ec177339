# @package _global_
# ris-jax train -m +experiment=tune_td3 out=DIR        (needs hydra-optuna-sweeper)
# Each job returns its validation score, so the test draws play no part in the choice.
defaults:
  - override /agent: td3
  - override /hydra/sweeper: optuna

seed: 100
methods: []
lean: true

hydra:
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    params:
      agent.learning_rate: tag(log, interval(0.0001, 0.01))
      agent.noise_start: interval(0.1, 1.0)
