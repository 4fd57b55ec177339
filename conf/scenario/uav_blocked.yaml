_target_: ris_jax.scenarios.uav.Uav
name: uav_blocked
blocked: true
