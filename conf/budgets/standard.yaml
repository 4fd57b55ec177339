# What the docs show, sized for two CPU cores.
seeds: 3
samples: 512
length: 1.0
validations: 20
doublings: 3
