# The direct agent on mmwave, rician and file. Tuned on seeds from 100 up.
direct:
  steps: 400_000
  eval_every: 40_000
  refine: 3
  agent:
    learning_rate: 3.0e-3
    schedule_steps: 400_000
