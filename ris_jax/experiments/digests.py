"""Digests of what a config only names: the user's data, and the user's code."""

import ast
import bisect
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ris_jax.experiments.experiment import Experiment
from ris_jax.fields import Config
from ris_jax.scenarios.files.readers import require_file
from ris_jax.scenarios.files.scenario import ChannelFile

LIBRARY_FOLDERS = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
PLAIN = (bool, int, float, complex, str, bytes, types.NoneType, np.generic)
MEANINGS = {
    "data": "other channels than the file has now",
    "designs": "other designs than the file has now",
    "code": "other code than your classes and solvers have now",
}


def input_digests(experiment: Experiment) -> dict[str, str]:
    """One for each of `MEANINGS` that the experiment has."""
    scenario, agent, settings = experiment
    digests = {"data": scenario.contents.digest} if isinstance(scenario, ChannelFile) else {}
    if settings.designs:
        require_file("designs", Path(settings.designs))
        with Path(settings.designs).open("rb") as file:
            digests["designs"] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    parts = [
        part for part in (scenario, agent, *scenario.fields().values()) if isinstance(part, Config)
    ]
    roots = [*map(type, parts), *experiment.own_solvers.values()]
    roots += filter(None, [getattr(scenario, "formulation_class", None)])
    return digests | code_digest(*roots)


def changed_inputs(stored: Mapping[str, str] | None, now: Mapping[str, str]) -> list[str]:
    """Those that differ. Nothing is known of a run that was stored without digests."""
    if stored is None:
        return []
    # Bytecode is what runs, even where its file was edited since, but it differs between Pythons.
    code = "code" if stored.get("python") == now.get("python") else "source"
    keys = {name: code if name == "code" else name for name in MEANINGS}
    return [name for name, key in keys.items() if stored.get(key) != now.get(key)]


def code_digest(*roots: Any) -> dict[str, str]:
    """Of the user's part of these classes and functions, and of all of theirs that it refers to."""
    roots = tuple(map(inspect.unwrap, roots))
    walk = _Walk({root.__module__.partition(".")[0] for root in roots} - {"ris_jax"})
    if not walk.packages:
        return {}
    pieces = list(walk.pieces(roots))
    digests = {"python": sys.implementation.cache_tag}
    for name, read in (("code", _instructions), ("source", _source)):
        text = [read(one) if isinstance(one, types.CodeType) else one for one in pieces]
        digests[name] = hashlib.sha256(repr(text).encode()).hexdigest()[:16]
    return digests


class _Walk:
    def __init__(self, packages: set[str]) -> None:
        self.packages, self.visited = packages, dict[object, object]()

    def pieces(self, thing: Any, names: frozenset[str] = frozenset()) -> Iterator[object]:
        """Text and code objects. Of a module only the `names` that the code uses are followed."""
        if isinstance(thing, PLAIN):
            yield repr(thing.item() if isinstance(thing, np.generic) else thing)
        elif isinstance(thing, np.ndarray | jax.Array):
            keys = jax.dtypes.issubdtype(thing.dtype, jax.dtypes.prng_key)
            values = np.asarray(jax.random.key_data(thing) if keys else thing)
            yield hashlib.sha256(values.tobytes()).hexdigest()
        elif (mark := (id(thing), names if inspect.ismodule(thing) else None)) not in self.visited:
            self.visited[mark] = thing
            if inspect.isfunction(thing) and self._is_users(thing):
                yield thing.__code__
                names = frozenset(_names(thing.__code__))
            for part in self._parts(thing, names):
                yield from self.pieces(part, names)

    def _parts(self, thing: Any, names: frozenset[str]) -> list[Any]:
        if isinstance(thing, tuple | list):
            return list(thing)
        if isinstance(thing, dict):
            return list(thing.items())
        if isinstance(thing, set | frozenset):
            return sorted(repr(one) for one in thing if isinstance(one, PLAIN))
        if isinstance(thing, property | functools.cached_property):
            return [thing.fget if isinstance(thing, property) else thing.func]
        if isinstance(thing, functools.partial):
            return [thing.func, thing.args, thing.keywords]
        if inspect.ismethod(thing):
            return [thing.__func__, thing.__self__]
        if inspect.isclass(thing):
            own = [vars(base) for base in thing.__mro__ if self._is_users(base)]
            return [item for members in own for item in members.items() if _counts(item[0])]
        if inspect.ismodule(thing):
            return [vars(thing).get(name) for name in sorted(names) if self._is_users(thing)]
        if inspect.isfunction(thing) and self._is_users(thing):
            used = [thing.__globals__[name] for name in sorted(names & thing.__globals__.keys())]
            cells = [
                cell.cell_contents for cell in thing.__closure__ or () if cell != types.CellType()
            ]
            return [*used, *cells, thing.__defaults__, thing.__kwdefaults__]
        if (wrapped := getattr(thing, "__wrapped__", None)) is not None:
            return [wrapped]
        if isinstance(thing, Config):
            return [type(thing), thing.fields()]
        return (
            [type(thing), getattr(thing, "__dict__", None)] if self._is_users(type(thing)) else []
        )

    def _is_users(self, thing: Any) -> bool:
        """In the package of one of the roots, or outside Python and its installed libraries."""
        name = thing.__name__ if inspect.ismodule(thing) else thing.__module__ or ""
        if inspect.isfunction(thing):
            # A wrapper takes the name of what it wraps.
            name = thing.__globals__.get("__name__", "")
        file = getattr(sys.modules.get(name), "__file__", None)
        loose = file is not None and not file.startswith(LIBRARY_FOLDERS)
        package = name.partition(".")[0]
        return package in self.packages or (package != "ris_jax" and (loose or name == "__main__"))


def _counts(member: str) -> bool:
    """Python and libraries add members of their own to a class."""
    return member == "__call__" or not member.startswith(("__", "_abc_", "_state", "_parent_ref"))


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _instructions(code: types.CodeType) -> list[object]:
    """Without line numbers or docstrings, so that a comment changes nothing."""

    def argument(value: object) -> object:
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return _instructions(value) if inspect.iscode(value) else repr(value)

    steps = [step for step in dis.get_instructions(code) if step.opname != "NOP"]
    offsets = [step.offset for step in steps]
    return [
        (step.opname, bisect.bisect_left(offsets, step.argval))
        if step.opcode in dis.hasjrel
        else (step.opname, argument(step.argval))
        for step in steps
        if step.opname != "EXTENDED_ARG"
    ]


def _source(code: types.CodeType) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, SyntaxError):
        return code.co_name
