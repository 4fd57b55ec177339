# The direct agent on mmwave, rician and file. Tuned on seeds from 100 up.
direct:
  steps: 1_000_000
  eval_every: 50_000
  refine: 4
  agent:
    learning_rate: 4.0e-3
    noise_start: 1.5
    saturation_penalty: 3.0e-4
