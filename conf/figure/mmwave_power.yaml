title: TD3's sum rate against transmit power, M = 20 (mmWave paper, Figure 7)
paper: mmwave
plot: sweep
x_label: transmit power (dBm)
fields: {scenario.elements: 20}
axes:
  x:
    scenario.power_dbm: {quick: [30, 45], standard: [20, 30, 45], full: [20, 25, 30, 35, 40, 45]}
  series:
    TD3, K = 2: {agent: td3, scenario.users: 2, variant: 2}
    TD3, K = 4: {agent: td3, scenario.users: 4}
    TD3, K = 6: {agent: td3, scenario.users: 6, variant: 1, only: [full]}
    ao_multistart, K = 2: {method: ao_multistart, scenario.users: 2, variant: 2}
    ao_multistart, K = 4: {method: ao_multistart, scenario.users: 4}
    ao_multistart, K = 6: {method: ao_multistart, scenario.users: 6, variant: 1, only: [full]}
