_target_: ris_jax.agents.dqn.DQN
name: dqn
