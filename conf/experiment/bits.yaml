# @package _global_
# ris-jax train -m +experiment=bits out=DIR
# DQN beside the solvers at each phase resolution, over three seeds on common test draws.
defaults:
  - override /scenario: mmwave
  - override /agent: dqn

test_seed: 0

hydra:
  sweeper:
    params:
      bits: 1,2,4
      seed: 0,1,2
