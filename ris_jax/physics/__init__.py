"""Pure radio kernels, each written for one draw, that work under `jit`, `vmap` and `grad`.

Importing this package loads JAX alone and changes none of its settings. Kernels keep the
precision of their inputs.
"""

from ris_jax.physics.arrays import beam_codebook, planar_steering, steering
from ris_jax.physics.channels import (
    Cascade,
    Channels,
    effective_channel,
    estimate_channels,
    scale_to_unit_noise,
)
from ris_jax.physics.hardware import AmplitudeModel, Hardware
from ris_jax.physics.numerics import abs2, matmul, normalize, phasor, unit_modulus
from ris_jax.physics.propagation import complex_normal, path_loss_db, rician
from ris_jax.physics.rates import limit_power, secrecy_rates, sinr, sum_rate, user_rates
from ris_jax.physics.surface import quantization_loss_db, quantize, random_reflection
from ris_jax.physics.units import db_to_amplitude, db_to_power, dbm_to_watt, power_to_db

__all__ = [
    "AmplitudeModel",
    "Cascade",
    "Channels",
    "Hardware",
    "abs2",
    "beam_codebook",
    "complex_normal",
    "db_to_amplitude",
    "db_to_power",
    "dbm_to_watt",
    "effective_channel",
    "estimate_channels",
    "limit_power",
    "matmul",
    "normalize",
    "path_loss_db",
    "phasor",
    "planar_steering",
    "power_to_db",
    "quantization_loss_db",
    "quantize",
    "random_reflection",
    "rician",
    "scale_to_unit_noise",
    "secrecy_rates",
    "sinr",
    "steering",
    "sum_rate",
    "unit_modulus",
    "user_rates",
]
