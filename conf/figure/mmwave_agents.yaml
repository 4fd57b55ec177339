title: DQN's and TD3's learning, M = 60 (mmWave paper, Figure 6)
paper: mmwave
plot: curves
axes:
  series:
    TD3: {agent: td3}
    DQN 4 bits: {agent: dqn, bits: 4}
    ao_multistart: {method: ao_multistart}
