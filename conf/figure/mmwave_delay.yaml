title: TD3's sum rate against its policy delay, M = 20 (mmWave paper, Figure 11)
paper: mmwave
plot: sweep
x_label: critic updates for each actor update
fields: {scenario.elements: 20}
axes:
  form:
    # The default formulation does not bootstrap, and has settings of its own.
    default, unseen draws: {only: []}
  x:
    agent.delay:
      quick: [2, 5]
      standard: &all [2, 3, 5]
      full: *all
  series:
    TD3: {agent: td3}
    ao_multistart: {method: ao_multistart}
