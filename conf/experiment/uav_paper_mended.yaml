# @package _global_
# ris-jax train +experiment=uav_paper_mended
# The UAV paper's observation and 1890 actions, with the departures that make DDQN learn.
defaults:
  - override /scenario: uav

scenario:
  formulation: paper
  paper_reward: slot
steps: 1_500_000
eval_every: 50_000
agent:
  environments: 128
  batch_size: 256
  replay_size: 100_000
  epsilon_end: 0.9
  discount: 0.7
  hidden: [64, 64]
  optimizer: adam
  learning_rate: 3.0e-3
  decay: 3.0e-4
  normalization: layer
  centered: true
  target_every: 1
  target_rate: 0.02
