"""Designs that were made elsewhere, in the arrays of ``solution.npz``."""

from pathlib import Path

import jax
import numpy as np

from ris_jax.fields import InputError
from ris_jax.scenarios.downlink import Downlink
from ris_jax.scenarios.downlink.methods import long_axes
from ris_jax.scenarios.files.readers import Data, open_data
from ris_jax.solvers import Design

PRECODER = "_precoder"


def read_designs(path: str, scenario: Downlink, count: int) -> dict[str, Design]:
    """Each ``NAME_precoder`` in √W with its ``NAME_reflection``, for `count` test draws."""
    surface, dtype = scenario.surface, jax.dtypes.canonicalize_dtype(complex)
    setting = np.broadcast_to(0, surface.shape(scenario.surfaces, scenario.elements))
    shapes = {part: (count, *one.shape) for part, one in surface.arrays(setting).items()}
    designs = {}
    with open_data("designs", [Path(path)]) as data:
        for name in (one.removesuffix(PRECODER) for one in data.names() if one.endswith(PRECODER)):
            precoder = _array(data, name + PRECODER, (count, scenario.antennas, scenario.users))
            parts = {part: _array(data, f"{name}_{part}", shape) for part, shape in shapes.items()}
            # What overflows breaks a limit, and is counted as that.
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = precoder / scenario.root_watt, surface.from_arrays(parts)
                designs[name] = Design._make(part.astype(dtype) for part in scaled)
        if not designs:
            held = ", ".join(data.names()) or "nothing"
            raise InputError(f"designs: {path} has no NAME{PRECODER}; it holds {held}")
    return designs


def _array(data: Data, name: str, shape: tuple[int, ...]) -> np.ndarray:
    found = data.numbers("designs", name)
    if long_axes(found.variable.shape) != long_axes(shape):
        raise InputError(
            f"designs: {name} has shape {list(found.variable.shape)}, and these test draws need "
            f"{list(shape)}, with the draws first"
        )
    return found.read().reshape(shape)
