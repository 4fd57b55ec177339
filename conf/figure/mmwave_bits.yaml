title: DQN's learning at 1, 2 and 4 bits, M = 60 (mmWave paper, Figure 5)
paper: mmwave
plot: curves
axes:
  series:
    DQN 4 bits: {agent: dqn, bits: 4}
    DQN 2 bits: {agent: dqn, bits: 2, variant: 1}
    DQN 1 bit: {agent: dqn, bits: 1, variant: 2}
    ao_multistart: {method: ao_multistart}
