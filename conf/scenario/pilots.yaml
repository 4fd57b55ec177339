# The setting of Jiang, Cheng and Yu (IEEE JSAC, 2021).
_target_: ris_jax.scenarios.rician.Rician
name: pilots
antennas: 8
users: 3
power_dbm: 20
noise_dbm: -85
bs_position: [100, -100, 0]
bs_axis: [1, 0, 0]
surface_positions: [[0, 0, 0]]
column_axes: [[0, 1, 0]]
user_regions: [[[5, -35, -20], [35, 35, -20]]]
bs_ris_loss: [30, 22]
ris_user_loss: [30, 22]
pilots: 15
uplink_power_dbm: 15
uplink_noise_dbm: -100
