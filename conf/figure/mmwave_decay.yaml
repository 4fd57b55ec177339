title: TD3's sum rate against its learning-rate decay, M = 20 (mmWave paper, Figure 10)
paper: mmwave
plot: sweep
x_label: decay for each update, λ
log_x: true
fields: {scenario.elements: 20}
axes:
  form:
    # The default formulation does not bootstrap, and has settings of its own.
    default, unseen draws: {only: []}
  x:
    agent.decay:
      quick: [1.0e-5, 1.0e-3]
      standard: &all [1.0e-6, 1.0e-5, 1.0e-4, 1.0e-3]
      full: *all
  series:
    TD3: {agent: td3}
    ao_multistart: {method: ao_multistart}
