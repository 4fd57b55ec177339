title: Learning with each scheme (UAV paper, Figure 3)
paper: uav
plot: curves
axes:
  setting:
    physical gain: {only: [quick, standard, full]}
    blocked: {only: [standard, full]}
  form:
    paper: {seeds: {standard: 5}}
  series:
    DDQN: {agent: ddqn}
    DQN: {agent: dqn}
    DDQN, random phases: {agent: ddqn, scenario.phases: random, variant: 1}
    DDQN, no surface: {agent: ddqn, scenario.phases: none, variant: 2}
    dp: {method: dp}
