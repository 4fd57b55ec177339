label: secrecy rate (bit/s/Hz)
fields:
  scenario: uav
  best_solver: dp
  samples: 8
  scenario.slots: {quick: 300}
axes:
  setting:
    physical gain: {only: [full]}
    gain +3 dB: {scenario.gain_at_1m_db: 3}
    blocked: {scenario: uav_blocked, only: [full]}
  form:
    paper:
      scenario.formulation: paper
      # The paper's 300 flights, ten at a time, with one update for each slot of all ten.
      agent.environments: {quick: 10, standard: 10}
    default:
      preset: {full: gpu}
    mended:
      experiment: uav_paper_mended
      only: [standard, full]
