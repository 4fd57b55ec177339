_target_: ris_jax.scenarios.uav.UavDelivery
name: uav_delivery
