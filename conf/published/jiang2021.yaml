# The results that Jiang, Cheng and Yu (IEEE JSAC, 2021) store with their code, in the setting of
# scenario=pilots.
x: scenario.pilots
metric: weighted_sum_rate
curves:
  LMMSE, Jiang et al. (2021): {6: 3.006, 9: 3.079, 15: 3.361, 30: 3.698, 120: 4.596}
  Network, Jiang et al. (2021): {6: 3.657, 9: 4.101, 15: 4.861, 30: 5.242, 120: 5.295}
