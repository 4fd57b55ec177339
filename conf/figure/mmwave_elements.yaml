title: Sum rate against the number of elements (mmWave paper, Figure 4)
paper: mmwave
plot: sweep
x_label: elements of each surface, M
axes:
  x:
    scenario.elements: {quick: [60, 120], standard: [20, 60, 120], full: [20, 40, 60, 80, 100, 120]}
  series:
    TD3: {agent: td3}
    DQN 4 bits: {agent: dqn, bits: 4}
    DQN 2 bits: {agent: dqn, bits: 2, variant: 1}
    DQN 1 bit: {agent: dqn, bits: 1, variant: 2}
    ao_multistart: {method: ao_multistart}
    ao: {method: ao}
    ao, 2 rounds: {method: ao, scenario.solver_rounds: 2, variant: 2}
    random_wmmse: {method: random_wmmse}
    random_zf: {method: random_zf}
    # It takes seconds a draw, so it has few draws and a looser tolerance, and is not drawn.
    sdr:
      method: sdr
      scenario.solver_tolerance: 1.0e-3
      samples: 64
      drawn: false
      needs: cvxpy
      only: [standard, full]
exceptions:
  - where: {series: [sdr], x: [120]}
    fields: {samples: 8}
  - where: {series: [sdr], x: [40, 80, 100]}
    fields: {only: []}
  - where: {series: [sdr], form: ["paper, fixed draws"]}
    fields: {samples: 1}
