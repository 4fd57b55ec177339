title: Learning at each Rician factor (secure paper, Figure 2)
paper: secure
plot: curves
log_x: true
axes:
  setting:
    Rician factor 1: {scenario.rician_factor: 1, only: [standard, full]}
    Rician factor 10: {scenario.rician_factor: 10}
    Rician factor 100: {scenario.rician_factor: 100}
  series:
    bandit:
      method: bandit
      seed_field: scenario.bandit_seed
      # Its curve: one bandit for each number of steps, at 20 an episode.
      x:
        2560: {scenario.bandit_episodes: 128}
        30_080: {scenario.bandit_episodes: 1504}
        163_840: {scenario.bandit_episodes: 8192, only: [standard, full]}
    random: {method: random}
    best_beam: {method: best_beam}
