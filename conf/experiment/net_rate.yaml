# @package _global_
# ris-jax train scenario=pilots out=RUN
# ris-jax evaluate -m +experiment=net_rate run=RUN out=DIR
# ris-jax report runs=DIR x=scenario.pilots
# Pilots take symbols from the data, so there is a best number of them. One policy serves all.
defaults:
  - override /scenario: pilots

scenario:
  block_symbols: 150
samples: 2048
methods: [lmmse, lmmse_designed, position_filter]

hydra:
  sweeper:
    params:
      scenario.pilots: 3,6,9,15,24,45
