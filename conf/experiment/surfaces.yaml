# @package _global_
# ris-jax solve -m +experiment=surfaces out=DIR
# ris-jax report runs=DIR x=scenario.elements
# Each kind of surface against its elements, with 100 mW sent in all.
defaults:
  - _self_
  - optional equal_power: ${surface}
  - override /scenario: rician
  - override /surface: passive

scenario:
  power_dbm: 20
samples: 256
methods: [ao_multistart]

hydra:
  sweeper:
    params:
      surface: passive,star,beyond_diagonal,active
      scenario.elements: 20,100,200,400
