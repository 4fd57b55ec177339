"""What a file says of its variables, and how a name reaches into structs and cell arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

NUMBERS, STRUCT, CELL = "numbers", "a struct", "a cell array"


class Variable(NamedTuple):
    """A variable before its values are read."""

    shape: tuple[int, ...]
    kind: str
    """`NUMBERS`, `STRUCT`, `CELL`, or what it holds instead."""
    read: Callable[[], Any]
    """An array; a struct's variables by name; or a cell array's, with the last index fastest."""
    index_axes: int = 0
    """How many of the last axes number the cells that it was stacked from."""


def find(variables: Mapping[str, Variable], name: str) -> Variable | None:
    """The variable ``NAME`` or ``STRUCT.FIELD``, with any cell arrays on the way stacked."""
    if name in variables:
        return _inside(variables[name], "")
    first, _, rest = name.partition(".")
    return _inside(variables[first], rest) if first in variables else None


def names_beside(variables: Mapping[str, Variable], name: str) -> list[str]:
    """The full names of the variables in the struct that holds `name`, or in the file."""
    parent = "" if name in variables else name.rpartition(".")[0]
    holder = find(variables, parent) if parent else None
    if holder is None or holder.kind != STRUCT:
        return list(variables)
    return [f"{parent}.{field}" for field in holder.read()]


def _inside(variable: Variable, name: str) -> Variable | None:
    if variable.kind == CELL:
        return _stacked([_inside(one, name) for one in variable.read()], variable.shape)
    if not name:
        return variable
    return find(variable.read(), name) if variable.kind == STRUCT else None


def _stacked(found: Sequence[Variable | None], shape: tuple[int, ...]) -> Variable | None:
    cells = [one for one in found if one is not None]
    if not cells or len(cells) < len(found):
        return None if found else Variable((0,), NUMBERS, list)
    first = cells[0]
    for number, one in enumerate(cells, 1):
        if one.kind != NUMBERS:
            return one
        if one.shape != first.shape:
            sizes = f"{list(first.shape)} in the first and {list(one.shape)} in number {number}"
            return Variable(shape, f"cells of different sizes, {sizes}", list)
    index = tuple(length for length in shape if length > 1) or (1,)
    whole = first.shape + index

    def read() -> np.ndarray:
        return np.stack([one.read() for one in cells], -1).reshape(whole)

    return Variable(whole, NUMBERS, read, first.index_axes + len(index))
