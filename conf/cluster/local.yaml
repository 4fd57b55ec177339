# @package _global_
# Each job in its own process on this machine.
defaults:
  - override /hydra/launcher: submitit_local

cluster:
  gpus: 1
  time_minutes: 1440
  parallel_jobs: null  # one for each core

hydra:
  launcher:
    _target_: ris_jax.cli.launchers.Local
    gpus_per_node: ${cluster.gpus}
    timeout_min: ${cluster.time_minutes}
  job:
    env_set:
      # The jobs share the GPUs, so none may take most of the memory in advance.
      XLA_PYTHON_CLIENT_PREALLOCATE: "false"
