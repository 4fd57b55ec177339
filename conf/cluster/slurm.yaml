# @package _global_
# Slurm arrays. Null leaves a field to the cluster's own default.
defaults:
  - override /hydra/launcher: submitit_slurm

cluster:
  partition: null
  account: null
  gpus: null
  cpus: null
  memory_gb: null
  time_minutes: 60
  requeues: 20
  parallel_jobs: 256

hydra:
  launcher:
    _target_: ris_jax.cli.launchers.Slurm
    partition: ${cluster.partition}
    account: ${cluster.account}
    gpus_per_node: ${cluster.gpus}
    cpus_per_task: ${cluster.cpus}
    mem_gb: ${cluster.memory_gb}
    timeout_min: ${cluster.time_minutes}
    max_num_timeout: ${cluster.requeues}
    array_parallelism: ${cluster.parallel_jobs}
    additional_parameters:
      requeue: true
