# Other pairs than the passive sum rate. Equal shares are a good start there, so runs are short.
direct:
  steps: 128_000
  eval_every: 16_000
  refine: 3
  agent:
    learning_rate: 3.0e-3
    noise_start: 0.5
    schedule_steps: 128_000
