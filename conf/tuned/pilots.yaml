# The policy with memory, on any downlink. Tuned on seeds from 100 up.
direct:
  steps: 160_000
  eval_every: 32_000
  validation_samples: 1024
  refine: 10
  agent:
    width: 64
    depth: 2
    learning_rate: 1.5e-3
    gradient_clip: 0.2
    schedule_steps: 160_000
