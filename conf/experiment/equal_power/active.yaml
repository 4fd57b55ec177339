# @package _global_
# The surface takes 1 mW of the 100, and its elements are as noisy as the users.
scenario:
  power_dbm: 19.956
surface:
  power_dbm: 0
  noise_dbm: -117.447
