# The paper's settings: 1500 episodes of 20 steps, plain gradient ascent at 0.001, clip 0.1.
# They are far too few to learn from; docs/secure.md has settings that do learn.
_others_as_in_: secure_structured
ppo_cdt: &ppo
  steps: 30000
  eval_every: 2000
  agent:
    optimizer: sgd
    learning_rate: 0.001
    clip: 0.1
    anneal_to: 1.0
    environments: 1
    epochs: 4
    minibatches: 1
    discount: 0.8
    reward_scale: 0.04
ppo: *ppo
