title: A free height against fixed ones (UAV paper, Figure 4)
paper: uav
plot: curves
axes:
  series:
    DDQN, free: {agent: ddqn}
    DDQN, 60 m: {agent: ddqn, scenario.height: 60, variant: 1}
    DDQN, 100 m: {agent: ddqn, scenario.height: 100, variant: 2}
    dp, free: {method: dp}
    dp, 60 m: {method: dp, scenario.height: 60, variant: 1}
    dp, 100 m: {method: dp, scenario.height: 100, variant: 2}
