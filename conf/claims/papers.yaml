# What the papers say, as comparisons between the cells of conf/figure. The fields are those of
# ris_jax.figures.evidence.Claim. Verdicts are computed; only the causes are written here.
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
      cause:
        paper, fixed draws: TD3 settles in a poorer local optimum than ao on the stronger draws.
    - text: At M = 120, 1-bit DQN is 45.3% over random_zf
      above: [DQN 1 bit]
      below: [random_zf]
      where: {x: [120]}
      factor: 1.453
      cause: Zero forcing with equal powers gets almost nothing on this weak, low-rank channel, so any ratio to it is large. random_wmmse is the fair baseline.
    - text: At M = 120, TD3 is 30.7% over the convex baseline (ao stands in for it)
      above: [TD3]
      below: [ao]
      where: {x: [120]}
      factor: 1.307
      cause: "There is no such room over a converged ao: the best of 32 starts adds under a tenth. A baseline stopped early would leave it, as the line for 2 rounds shows."
    - text: At M = 60, 4-bit DQN is 4.5% over the convex baseline (ao stands in for it)
      above: [DQN 4 bits]
      below: [ao]
      where: {x: [60]}
      factor: 1.045
      cause:
        paper, fixed draws: Each element has a head of its own but all share one reward, and beams come from a codebook.
    - text: A trained policy decides far more cheaply than the convex baseline (ao stands in for it)
      measure: time
      above: [ao]
      below: [TD3]
      where: {form: ["paper, unseen draws", "default, unseen draws"]}
      at_least: 10
      cause:
        paper, unseen draws: ao is linear in M, where the paper's baseline grows as M^4.5, and the policy reads every channel entry in each of 20 steps.
    - text: TD3 beats the convex baseline (sdr)
      above: [TD3]
      below: [sdr]
      where: {x: [20, 60]}
    - text: At M = 120, TD3 is 30.7% over the convex baseline (sdr)
      above: [TD3]
      below: [sdr]
      where: {x: [120]}
      factor: 1.307
      cause: sdr stops at a looser tolerance than ao, which favours the agent.
    - text: At M = 60, 4-bit DQN is 4.5% over the convex baseline (sdr)
      above: [DQN 4 bits]
      below: [sdr]
      where: {x: [60]}
      factor: 1.045
    - text: A trained policy decides far more cheaply than the convex baseline (sdr)
      measure: time
      above: [sdr]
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
      cause:
        paper, fixed draws: The little that finer phases can gain is lost to four times as many choices.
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
      cause:
        paper, fixed draws: An action changes no later reward, so every discount has the same best policy.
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
      cause:
        paper, fixed draws: Over a few thousand updates the smaller decays hardly change the learning rate. What the paper's decay means is assumed.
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
      cause: The rewards have no noise, so DQN has little overestimate for DDQN to remove.
    - text: DDQN gets 1.97 times the rate that it gets with random phases
      above: [DDQN]
      below: ["DDQN, random phases"]
      factor: 1.97
      cause:
        physical gain: At a physical gain the surface adds next to nothing, whatever its phases.
        gain +3 dB: "The factor depends on where the UAV stays: aligned phases help near the surface, and not over a user."
        blocked: With no line of sight the rate rests wholly on the phases.
    - text: DDQN gets 5.21 times the rate that it gets with no surface
      above: [DDQN]
      below: ["DDQN, no surface"]
      factor: 5.21
      cause:
        physical gain: At a physical gain the best flight does not use the surface.
        gain +3 dB: The best flights with and without the surface differ by a sixth. Public code with these parameters gives its no-surface baseline 15.8 dB less gain, which may explain the factor.
        blocked: With no line of sight and no surface the rate is 0.
  uav_height:
    - text: A free height gives 1.31 times the rate at 60 m
      above: ["DDQN, free"]
      below: ["DDQN, 60 m"]
      factor: 1.31
      cause:
        paper: &grounded The agent hardly learns, so this compares flights that barely leave the start.
        default: &level The best flight hovers at the surface's height, only 10 m below. Where the surface stands is assumed.
        mended: *level
    - text: A free height gives 1.83 times the rate at 100 m
      above: ["DDQN, free"]
      below: ["DDQN, 100 m"]
      factor: 1.83
      cause:
        paper: *grounded
  uav_elements:
    - text: DDQN beats sca
      above: [DDQN]
      below: [sca]
      cause:
        paper: *grounded
    - text: sca beats DDQN with no surface
      above: [sca]
      below: ["DDQN, no surface"]
      cause:
        default: &descends sca stays at 100 m. Descending over a user gains more than the surface gives from that height.
        mended: *descends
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
      cause:
        paper: *grounded
        default: &reversed "It is the other way round: aligned phases pay beside the surface, and without them the best place is over a user."
        mended: *reversed
    - text: With aligned or random phases it keeps further from the eavesdropper than with no surface
      measure: distance to the eavesdropper
      above: [aligned, random phases]
      below: [no surface]
      cause:
        paper: *grounded
        default: &alike Random phases add so little that the UAV flies as it does with no surface.
        mended: *alike
  secure_rician:
    - text: With the paper's training settings, PPO beats the bandit and random phases
      above: ["tree, paper's settings"]
      below: [bandit, random]
      cause: 30,000 steps of plain gradient ascent barely move the tree.
    - text: With those settings, its lead grows with the Rician factor
      along: setting
      lead_over: random
      where: {series: ["tree, paper's settings"]}
      cause: An untrained tree holds a poor beam, which costs more as the line of sight grows.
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
      cause: Layouts differ, so no one beam is good on average, and a narrow beam mostly misses.
rounding:
  - text: Rounding phases to 2 bits loses 0.9 dB
    bits: 2
    loss_db: 0.9
  - text: Rounding phases to 4 bits loses 0.03 dB
    bits: 4
    loss_db: 0.03
    cause: The closed form, -20 log10(sinc(1/16)), is 0.056 dB. Half of it, 0.028, is what 10 log10 of the amplitude gives.
