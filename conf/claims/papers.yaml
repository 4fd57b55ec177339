# What the papers say, as comparisons between the cells of conf/figure. The fields are those of
# ris_jax.figures.claims.Claim. Verdicts are computed; only the causes are written here.
by_figure:
  mmwave_elements:
    - text: Every method's rate rises with M
      along: x
      where: {series: [TD3, DQN 4 bits, DQN 2 bits, DQN 1 bit, ao, random_zf]}
    - text: Every agent beats random_zf
      above: [TD3, DQN 4 bits, DQN 2 bits, DQN 1 bit]
      below: [random_zf]
    - text: TD3 is best (ao stands in for the convex baseline)
      above: [TD3]
      below: [DQN 4 bits, DQN 2 bits, DQN 1 bit, ao, random_zf]
    - text: At M = 120, 1-bit DQN is 45.3% over random_zf
      above: [DQN 1 bit]
      below: [random_zf]
      where: {x: [120]}
      factor: 1.453
    - text: At M = 120, TD3 is 30.7% over the convex baseline (ao stands in for it)
      above: [TD3]
      below: [ao]
      where: {x: [120]}
      factor: 1.307
    - text: At M = 60, 4-bit DQN is 4.5% over the convex baseline (ao stands in for it)
      above: [DQN 4 bits]
      below: [ao]
      where: {x: [60]}
      factor: 1.045
    - text: A trained policy decides far more cheaply than the convex baseline (ao stands in for it)
      measure: time
      above: [ao]
      below: [TD3]
      where: {form: ["paper, unseen draws", "default, unseen draws"]}
      at_least: 10
  mmwave_bits:
    - text: 2 bits are better than 1
      above: [DQN 2 bits]
      below: [DQN 1 bit]
    - text: 4 bits are better than 2
      above: [DQN 4 bits]
      below: [DQN 2 bits]
    - text: 4 bits converge first
      measure: steps to converge
      above: [DQN 2 bits, DQN 1 bit]
      below: [DQN 4 bits]
  mmwave_agents:
    - text: DQN converges before TD3
      measure: steps to converge
      above: [TD3]
      below: [DQN 4 bits]
    - text: TD3 ends higher than DQN
      above: [TD3]
      below: [DQN 4 bits]
  mmwave_power:
    - text: TD3's rate rises with power
      along: x
      where: {series: &by_users ["TD3, K = 2", "TD3, K = 4", "TD3, K = 6"]}
    - text: At each power it rises with the number of users
      where: {series: *by_users}
  mmwave_users:
    - text: TD3's rate rises with the number of users
      along: x
      where: {series: &by_elements ["TD3, M = 20", "TD3, M = 60"]}
    - text: For each number of users it rises with M
      where: {series: *by_elements}
  mmwave_discount:
    - text: The discount has a small effect
      along: x
      above: [0.99]
      where: {series: [TD3]}
      within: 0.1
    - text: A discount of 0.99 is best
      along: x
      above: [0.99]
      where: {series: [TD3]}
  mmwave_decay:
    - text: The decay has a small effect
      along: x
      above: [1.0e-5]
      where: {series: [TD3]}
      within: 0.1
    - text: A decay of 1e-5 is best
      along: x
      above: [1.0e-5]
      where: {series: [TD3]}
  mmwave_delay:
    - text: The policy delay has a small effect
      along: x
      above: [2]
      where: {series: [TD3]}
      within: 0.1
  uav_schemes:
    - text: DDQN gets 1.58 times the rate of DQN
      above: [DDQN]
      below: [DQN]
      factor: 1.58
    - text: DDQN gets 1.97 times the rate that it gets with random phases
      above: [DDQN]
      below: ["DDQN, random phases"]
      factor: 1.97
    - text: DDQN gets 5.21 times the rate that it gets with no surface
      above: [DDQN]
      below: ["DDQN, no surface"]
      factor: 5.21
  uav_height:
    - text: A free height gives 1.31 times the rate at 60 m
      above: ["DDQN, free"]
      below: ["DDQN, 60 m"]
      factor: 1.31
    - text: A free height gives 1.83 times the rate at 100 m
      above: ["DDQN, free"]
      below: ["DDQN, 100 m"]
      factor: 1.83
  uav_elements:
    - text: DDQN beats sca
      above: [DDQN]
      below: [sca]
    - text: sca beats DDQN with no surface
      above: [sca]
      below: ["DDQN, no surface"]
    - text: The rate rises with the number of elements
      along: x
      where: {series: [DDQN, sca]}
    - text: A trained policy decides far more cheaply than sca
      measure: time
      above: [sca]
      below: [DDQN]
      at_least: 10
  uav_paths:
    - text: With aligned phases the UAV keeps nearer to the users than with random ones
      measure: distance to a user
      above: [random phases]
      below: [aligned]
    - text: With aligned or random phases it keeps further from the eavesdropper than with no surface
      measure: distance to the eavesdropper
      above: [aligned, random phases]
      below: [no surface]
  secure_rician:
    - text: With the paper's training settings, PPO beats the bandit and random phases
      above: ["tree, paper's settings"]
      below: [bandit, random]
    - text: With those settings, its lead grows with the Rician factor
      along: setting
      lead_over: random
      where: {series: ["tree, paper's settings"]}
    - text: Trained longer, PPO beats the bandit and random phases
      above: ["tree, trained longer"]
      below: [bandit, random]
    - text: Trained longer, its lead grows with the Rician factor
      along: setting
      lead_over: random
      where: {series: ["tree, trained longer"]}
    - text: Random phases are worst, below the bandit too
      above: [bandit]
      below: [random]
rounding:
  - text: Rounding phases to 2 bits loses 0.9 dB
    bits: 2
    loss_db: 0.9
  - text: Rounding phases to 4 bits loses 0.03 dB
    bits: 4
    loss_db: 0.03
    cause: The closed form, -20 log10(sinc(1/16)), is 0.056 dB. Half of it, 0.028, is what 10 log10 of the amplitude gives.
