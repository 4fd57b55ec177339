# @package _global_
# ris-jax solve -m +experiment=energy_efficiency out=DIR
# ris-jax report runs=DIR x=scenario.elements
# Elements add rate and draw power. Without a direct link there is a best number of them.
defaults:
  - override /scenario: rician
  - override /objective: energy_efficiency

scenario:
  power_dbm: 20
  direct_link: false
samples: 256
methods: [random_best, ao]

hydra:
  sweeper:
    params:
      scenario.elements: 10,20,40,70,100,200
