title: A free height against fixed ones (UAV paper, Figure 4)
paper: uav
plot: curves
axes:
  form:
    paper: {seeds: {standard: 5}}
  series:
    DDQN, free: {agent: ddqn}
    DDQN, 60 m: {agent: ddqn, scenario.height: 60, variant: 1}
    DDQN, 100 m: {agent: ddqn, scenario.height: 100, variant: 2}
    dp, free: {method: dp}
    dp, 60 m: {method: dp, scenario.height: 60, variant: 1}
    dp, 100 m: {method: dp, scenario.height: 100, variant: 2}
# Five seeds cannot decide the stated factor in these cells.
exceptions:
  standard:
    - where: {form: [paper], series: ["DDQN, free"]}
      fields: {seeds: 16}
    - where: {form: [paper], series: ["DDQN, 60 m"]}
      fields: {seeds: 10}
