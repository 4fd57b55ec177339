title: TD3's sum rate against the number of users (mmWave paper, Figure 8)
note: A fixed draw with other users is another channel, so there the points do not pair.
paper: mmwave
plot: sweep
x_label: users, K
axes:
  x:
    scenario.users: {quick: [2, 4], standard: [2, 4, 6], full: [2, 4, 6]}
  series:
    TD3, M = 20: {agent: td3, scenario.elements: 20, variant: 2}
    TD3, M = 60: {agent: td3, scenario.elements: 60}
    ao_multistart, M = 20: {method: ao_multistart, scenario.elements: 20, variant: 2}
    ao_multistart, M = 60: {method: ao_multistart, scenario.elements: 60}
