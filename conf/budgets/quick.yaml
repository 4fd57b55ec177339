# Checks that everything runs. Nothing converges.
seeds: 2
samples: 16
length: 0.005
validations: 2
converges: false
