_target_: ris_jax.objectives.EnergyEfficiency
name: energy_efficiency
