title: TD3's sum rate against its discount, M = 20 (mmWave paper, Figure 9)
paper: mmwave
plot: sweep
x_label: discount, γ
fields: {scenario.elements: 20}
axes:
  form:
    # The default formulation does not bootstrap, and has settings of its own.
    default, unseen draws: {only: []}
  x:
    agent.discount:
      quick: [0.96, 0.99]
      standard: &all [0.96, 0.98, 0.99, 0.995]
      full: *all
  series:
    TD3: {agent: td3}
    ao_multistart: {method: ao_multistart}
