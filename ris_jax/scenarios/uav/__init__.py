"""A UAV that serves ground users past an eavesdropper, helped by a surface."""

from ris_jax.scenarios.uav.scenario import Uav, UavDelivery

__all__ = ["Uav", "UavDelivery"]
