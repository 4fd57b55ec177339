# Null leaves a field to the tuned settings, the saved run or its default (docs/configuration.md).
defaults:
  - _self_
  - open_fields
  - scenario: null
  - agent: null
  - surface: null
  - objective: null
  - cluster: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

out: null
run: null
runs: null
metric: null
x: null
labels: null
cited: null
preset: null
bits: null
seed: null
test_seed: null
samples: null
methods: null
refine: null
designs: null
overwrite: null
mat: null
lean: null
tensorboard: null
decision: null
draw: null
name: null
budget: null
workers: null
worker: null
seeds: null
steps: null
eval_every: null
validation_samples: null

# Hydra itself writes nothing into a job's folder, which may turn out to hold another run.
# A dot leaves the choice of that folder to `out`.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_folder:${out}}
    subdir: .
  job:
    name: ris-jax
    chdir: false
