"""From a file's variables, as the user describes them, to links in the project's axis order."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ris_jax.fields import InputError
from ris_jax.scenarios.files.readers import Data, Found

AXIS_NAMES = {"s": "draws", "g": "surfaces", "m": "elements", "n": "antennas", "k": "users"}
AXIS_NAMES |= {"t": "frames"}
OWN_AXES = {"direct": "stkn", "bs_ris": "stgmn", "ris_user": "stgkm", "cascaded": "stgkmn"}
"""A file of draws that stand still has no t."""
AMPLITUDE_RANGE = (1e-25, 1e25)
"""A link's largest value must be inside this, or 0, to survive single precision."""
SCAN_VALUES = 2**22


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Link:
    """A variable's values as stored, viewed in `OWN_AXES` order. One draw or frame may be all."""

    values: Any
    conjugate: bool = dataclasses.field(metadata={"static": True})

    def take(self, draws: Any, frame: Any = 0) -> Any:
        """These draws as complex numbers: on the host for NumPy indices, else on the device."""
        module = np if isinstance(draws, np.ndarray) else jnp
        taken = module.asarray(self.values)[draws % len(self.values), frame % self.values.shape[1]]
        taken = taken.astype(jax.dtypes.canonicalize_dtype(complex))
        return taken.conj() if self.conjugate else taken


class Layout(NamedTuple):
    """One variable, the length of each axis that it has, and any conjugation."""

    found: Found
    lengths: dict[str, int]
    conjugate: bool


def has_routes(data: Data, texts: Mapping[str, str]) -> bool:
    """Whether variables in the project's own layout have the axis t."""
    shapes = {
        link: data.numbers(f"scenario.{link}", link).variable.shape
        for link, text in texts.items()
        if text.removesuffix(":conj") == link
    }
    # A last axis of length 1 may be a spare one, so another link must then tell.
    return any(
        len(shape) == len(OWN_AXES[link]) and (shape[-1] > 1 or link == "cascaded")
        for link, shape in shapes.items()
    )


def parse_layout(data: Data, link: str, text: str, routes: bool = False) -> Layout:
    """Read ``variable:axes[:conj]`` against the file's shapes. Axis order is never guessed."""
    field, own = f"scenario.{link}", OWN_AXES[link]
    name, *parts = text.split(":")
    if not name:
        raise InputError(
            f"{field} names no variable; write VARIABLE:AXES, or null for no such link"
        )
    found = data.numbers(field, name)
    shape, conjugate = found.variable.shape, parts[-1:] == ["conj"]
    named = parts[: len(parts) - conjugate]
    axes = ":".join(named) if named or name != link else own.replace("t", "t" * routes)
    if not axes or not set(axes) <= set(own) or len(set(axes)) < len(axes):
        letters = ", ".join(f"{axis} {AXIS_NAMES[axis]}" for axis in own)
        raise InputError(
            f"{field}={text}: write {name}:AXES or {name}:AXES:conj, with one letter for "
            f"each axis of its shape {list(shape)} ({letters})"
        )
    cut = len(shape) - found.variable.index_axes
    lengths, index = list(shape[:cut]), list(shape[cut:])
    wanted = len(axes) - len(index)
    # MATLAB drops trailing axes of length 1, and gives every vector two axes.
    if wanted == 1 and len(lengths) == 2 and lengths[0] == 1:
        lengths.reverse()
    while len(lengths) > max(wanted, 0) and lengths[-1] == 1:
        lengths.pop()
    if named or found.file.matlab:
        lengths += [1] * (wanted - len(lengths))
    if len(lengths) != wanted or (index and not named):
        cells = ", with the cells' index last" * bool(index)
        raise InputError(
            f"{found.file.path}: {name} has shape {list(shape)}{cells}, which does not fit the "
            f"axes {axes} ({', '.join(AXIS_NAMES[axis] for axis in axes)}); name them with "
            f"{field}={name}:AXES"
        )
    return Layout(found, dict(zip(axes, lengths + index, strict=True)), conjugate)


def agreed_sizes(layouts: Mapping[str, Layout]) -> dict[str, int]:
    """Each axis's length by its name, or an error with the two variables that disagree."""
    first: dict[str, tuple[int, str]] = {}
    for link, (found, lengths, _) in layouts.items():
        described = f"{found.name} {list(found.variable.shape)}, read as {''.join(lengths)},"
        for axis in OWN_AXES[link]:
            length = lengths.get(axis, 1)
            if axis in "st" and length == 1 and link == "bs_ris":
                continue
            expected, source = first.setdefault(axis, (length, described))
            if length != expected:
                raise InputError(
                    f"{found.file.path}: {source} has {expected} {AXIS_NAMES[axis]}, but "
                    f"{described} has {length}"
                )
    return {name: first.get(axis, (1,))[0] for axis, name in AXIS_NAMES.items()}


def read_link(link: str, layout: Layout) -> Link:
    """The variable's values, checked, in the project's axis order and without a copy."""
    lengths = {**layout.lengths, **{a: 1 for a in OWN_AXES[link] if a not in layout.lengths}}
    values = layout.found.read()
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    values = values.reshape(tuple(lengths.values()))
    values = values.transpose([list(lengths).index(axis) for axis in OWN_AXES[link]])
    _check_values(f"{layout.found.file.path}: {layout.found.name}", values)
    return Link(values, layout.conjugate)


def _check_values(where: str, values: np.ndarray) -> None:
    largest, stride = 0.0, max(SCAN_VALUES // values[0].size, 1)
    for start in range(0, len(values), stride):
        block = values[start : start + stride]
        finite = np.isfinite(block).all(axis=tuple(range(1, block.ndim)))
        if not finite.all():
            raise InputError(
                f"{where} has NaN or infinity in draw {start + finite.argmin()} (counted from 0)"
            )
        parts = (block.real, block.imag) if np.iscomplexobj(block) else (block,)
        largest = max(largest, *(abs(float(end)) for p in parts for end in (p.min(), p.max())))
    low, high = AMPLITUDE_RANGE
    if largest and not low <= largest <= high:
        raise InputError(
            f"{where} peaks at {largest:.3g}, outside {low:g} to {high:g}; rescale it, and "
            "scenario.noise_dbm to match"
        )
