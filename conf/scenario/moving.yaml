# As pilots.yaml, with no direct link, and users who move.
_target_: ris_jax.scenarios.rician.Rician
name: moving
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
pilots: 9
uplink_power_dbm: 15
uplink_noise_dbm: -100
direct_link: false
block_symbols: 150
frames: 40
speed_mps: 10
carrier_ghz: 3.5
