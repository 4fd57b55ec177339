# @package _global_
# ris-jax train -m +experiment=pilots out=DIR
# ris-jax report runs=DIR cited=jiang2021 'labels={ao_multistart:Known channel}' \
#   'methods=[direct,position_filter,lmmse_designed,lmmse,ao_multistart]'
# The rate against the pilots, for a policy trained at each number of them.
defaults:
  - override /scenario: pilots

samples: 4096

hydra:
  sweeper:
    params:
      scenario.pilots: 6,9,15,30,60
