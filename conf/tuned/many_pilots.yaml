# As pilots.yaml, past six probes. Draws then cost more, and there is less to learn.
direct:
  steps: 48_000
  eval_every: 16_000
  validation_samples: 1024
  refine: 10
  agent:
    width: 64
    depth: 2
    learning_rate: 1.5e-3
    gradient_clip: 0.2
    schedule_steps: 48_000
