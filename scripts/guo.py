"""The channels of Guo, Liang, Chen and Larsson (2020), and the settings measured on them."""

import os
from pathlib import Path
from typing import Any

SURFACES = {
    "passive": {"name": "passive"},
    "star": {"name": "star"},
    "active": {"name": "active", "power_dbm": 70, "noise_dbm": 30},
    "beyond_diagonal": {"name": "beyond_diagonal"},
}
OBJECTIVES = {
    "sum_rate": {"name": "sum_rate"},
    "max_min": {"name": "max_min"},
    "min_power": {"name": "min_power", "target_sinr_db": 0},
    "energy_efficiency": {"name": "energy_efficiency", "static_power_w": 1},
    "secrecy": {"name": "secrecy"},
}


def guo_file(**changes: Any) -> dict[str, Any]:
    """The scenario's fields, with equal weights and 10 dB more power than the authors have."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("RIS_JAX_REFERENCE_DATA", beside), "guo2020_channels.mat")
    axes = {"direct": "Hd:kns", "bs_ris": "G:mns", "ris_user": "Hr:kms"}
    return {"name": "file", "path": path, "power_dbm": 40, "noise_dbm": 30} | axes | changes
