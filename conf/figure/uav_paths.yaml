title: DDQN's flights with aligned, random and no phases (UAV paper, Figures 6 and 7)
note: The flights drawn are the first seed's, and the claims are about all seeds.
paper: uav
plot: flights
axes:
  series:
    aligned: {agent: ddqn}
    random phases: {agent: ddqn, scenario.phases: random}
    no surface: {agent: ddqn, scenario.phases: none}
    dp, aligned: {method: dp}
