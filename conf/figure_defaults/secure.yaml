label: reward (bit/s/Hz)
fields:
  scenario: secure
  best_solver: best_beam
  # No figure shows the short rules, so little is spent on them.
  agent.rule_rounds: 1
  agent.pruning_episodes: 128
axes:
  series:
    "tree, paper's settings":
      agent: ppo_cdt
      scenario.formulation: paper
      variant: 2
    # The paper's inputs, with training settings that learn.
    tree, trained longer:
      agent: ppo_cdt
      scenario.formulation: paper
      steps: 2_048_000
      agent.optimizer: adam
      agent.learning_rate: 0.01
      agent.clip: 0.2
      agent.environments: 128
      agent.epochs: 2
      agent.minibatches: 4
      agent.anneal_steps: 2_048_000
      agent.anneal_to: 0.1
      variant: 1
    tree, default inputs: {agent: ppo_cdt}
