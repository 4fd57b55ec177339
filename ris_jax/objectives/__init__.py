"""What a design is for: a value, and the constraints under which it counts."""

from ris_jax.objectives.balanced import MaxMin, MinPower
from ris_jax.objectives.base import Metric, Objective, Report
from ris_jax.objectives.rates import EnergyEfficiency, Secrecy, SumRate

__all__ = [
    "EnergyEfficiency",
    "MaxMin",
    "Metric",
    "MinPower",
    "Objective",
    "Report",
    "Secrecy",
    "SumRate",
]
