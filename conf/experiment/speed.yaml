# @package _global_
# ris-jax train scenario=moving out=RUN
# ris-jax evaluate -m +experiment=speed run=RUN out=DIR
# ris-jax report runs=DIR x=scenario.speed_mps
# One policy at every speed, beside trackers that are tuned anew for each.
defaults:
  - override /scenario: moving

samples: 128

hydra:
  sweeper:
    params:
      scenario.speed_mps: 5,10,20
