title: Learning with each scheme (UAV paper, Figure 3)
note: >-
  In the paper's formulation the agent stays far below the optimum, dp, and at +3 dB it ends about
  where it starts. Its ratios therefore say little about the schemes; those of the default
  and mended formulations, which reach dp, say more.
paper: uav
plot: curves
axes:
  setting:
    physical gain: {only: [quick, standard, full]}
    blocked: {only: [standard, full]}
  series:
    DDQN: {agent: ddqn}
    DQN: {agent: dqn}
    DDQN, random phases: {agent: ddqn, scenario.phases: random, variant: 1}
    DDQN, no surface: {agent: ddqn, scenario.phases: none, variant: 2}
    dp: {method: dp}
exceptions:
  standard:
    # The mended form is slow to train, so it gets the setting in which the schemes can differ.
    - where: {setting: [physical gain, blocked], form: [mended]}
      fields: {only: []}
