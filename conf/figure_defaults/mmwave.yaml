label: sum rate (bit/s/Hz)
fields:
  scenario: mmwave
  best_solver: ao_multistart
axes:
  form:
    paper, fixed draws:
      scenario.formulation: paper
      scenario.fixed_channel: true
      samples: 16
      draw_for_each_seed: true
      seeds: {standard: 4}
    paper, unseen draws:
      scenario.formulation: paper
    default, unseen draws:
      preset: {full: gpu}
