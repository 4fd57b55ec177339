# For a GPU.
seeds: 16
side_by_side: true
samples: 4096
length: 4.0
validations: 40
