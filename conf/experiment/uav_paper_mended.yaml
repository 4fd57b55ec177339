# @package _global_
# ris-jax train +experiment=uav_paper_mended
# The UAV paper's observation and 1890 actions, with the departures that make DDQN learn.
defaults:
  - override /scenario: uav

scenario:
  formulation: paper
  paper_reward: slot
  paper_restarts: 20
steps: 5_000_000
eval_every: 125_000
agent:
  discount: 0.7
  epsilon_end: 0.9
  hidden: [64, 64]
  environments: 128
  batch_size: 256
  replay_size: 100_000
  optimizer: adam
  learning_rate: 3.0e-3
  decay: 3.0e-4
  normalization: layer
  centered: true
  target_every: 1
  target_rate: 0.02
