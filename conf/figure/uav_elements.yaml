title: Secrecy rate against the number of elements (UAV paper, Figure 5)
paper: uav
plot: sweep
x_label: elements
axes:
  x:
    scenario.elements: {quick: [128, 256], standard: [128, 192, 256], full: [128, 192, 256]}
  series:
    DDQN: {agent: ddqn}
    # Without a surface its size is of no account, so all points share their runs.
    DDQN, no surface: {agent: ddqn, scenario.phases: none, scenario.elements: 100, variant: 2}
    sca: {method: sca}
    dp: {method: dp}
exceptions:
  standard:
    # The mended form is slow to train.
    - where: {form: [mended], x: [192]}
      fields: {only: []}
