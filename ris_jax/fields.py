"""Typed, checked settings that are also pytrees.

Every scenario and agent is a `Config`. Its float fields are pytree leaves, so one compiled
program serves any value of them; all other fields are static and may decide shapes.
"""

import abc
import copy
import dataclasses
import difflib
import functools
import inspect
import math
import numbers
import os
import pkgutil
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self, dataclass_transform

import jax
import numpy as np


class InputError(ValueError):
    """Input that cannot be used. The command shows the message alone, with no traceback."""


class Rule(NamedTuple):
    """A condition on a number, for use in `Annotated`; `wording` completes "must be ..."."""

    wording: str
    holds: Callable[[Any], bool]


def between(low: float, high: float) -> Rule:
    """The rule ``low <= value <= high``."""
    return Rule(f"from {low:g} to {high:g}", lambda value: low <= value <= high)


STATIC = "static"
"""In `Annotated`, keeps a float field out of the leaves because it decides a shape."""
TRACED = "traced"
"""In `Annotated`, makes an integer field a leaf, so that its values share a program."""

Count = Annotated[int, Rule("at least 1", lambda value: value >= 1)]
Natural = Annotated[int, Rule("at least 0", lambda value: value >= 0)]
Seed = Annotated[int, Rule("from 0 to 2147483647", lambda value: 0 <= value < 2**31)]
Positive = Annotated[float, Rule("above 0", lambda value: value > 0)]
NonNegative = Annotated[float, Rule("at least 0", lambda value: value >= 0)]
Fraction = Annotated[float, between(0, 1)]
PowerDbm = Annotated[float, between(-150, 150)]
NoiseDbm = Annotated[float, between(-600, 600)]
"""Wide, because a file's channels may be in any unit."""
# The linear value of anything in this range is a normal float32.
Decibels = Annotated[float, between(-340, 340)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Config(abc.ABC):  # noqa: B024
    """Base of frozen, keyword-only dataclasses that check their fields against the annotations.

    >>> class Link(Config):
    ...     antennas: Count = 4
    ...     power_dbm: float = 30.0
    >>> jax.tree.leaves(Link(power_dbm=20))
    [20.0]
    >>> Link(antennas=0)
    Traceback (most recent call last):
    ris_jax.fields.InputError: antennas must be a whole number (at least 1), not 0
    """

    prefix: typing.ClassVar[str] = ""
    """What the command line puts before a field's name, for messages."""
    attached: typing.ClassVar[tuple[str, ...]] = ()
    """Attributes from `complete` that are not fields but travel in the pytree, such as data."""

    def __new__(cls, **given: Any) -> Self:
        if inspect.isabstract(cls):
            missing = ", ".join(sorted(cls.__abstractmethods__))
            raise InputError(f"{cls.__qualname__} must define {missing}")
        config = super().__new__(cls)
        vars(config)["_given"] = frozenset(given)
        return config

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():
            object.__setattr__(self, name, checked(self.prefix + name, getattr(self, name), hint))
        vars(self).update(self.complete())
        if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(self)):
            self.check()

    def complete(self) -> dict[str, Any]:
        """Values that follow from the given fields, by name."""
        return {}

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` where fields contradict each other. Skipped on traced values."""

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        changed = self.from_fields({**self.fields(), **changes})
        return changed.carrying(_given=frozenset({*self.given_fields(), *changes}))

    def carrying(self, **attributes: Any) -> Self:
        """An unchecked copy with other values of attributes that are not fields."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def given_fields(self) -> dict[str, Any]:
        """The fields that were passed by name, and not left to their defaults."""
        fields = self.fields()
        return {name: fields[name] for name in vars(self).get("_given", fields)}

    def fields(self) -> dict[str, Any]:
        """Every field by name."""
        return {name: getattr(self, name) for name in _hints(type(self))}

    @classmethod
    @functools.cache
    def defaults(cls) -> Mapping[str, Any]:
        """The default of each field that has one."""
        fields = dataclasses.fields(cls)  # pyrefly: ignore[bad-argument-type]
        return {one.name: one.default for one in fields if one.default is not dataclasses.MISSING}

    @classmethod
    @functools.cache
    def leaf_fields(cls) -> frozenset[str]:
        """The fields whose numbers are pytree leaves."""
        return frozenset(name for name, hint in _hints(cls).items() if _holds_leaves(hint))

    @classmethod
    def from_fields(cls, values: Mapping[str, Any]) -> Self:
        """Like the constructor, with an `InputError` that names an unknown or missing field."""
        for name in values:
            require_known(name, _hints(cls), "field", cls.prefix)
        needed = [name for name in _hints(cls) if name not in cls.defaults()]
        if missing := [cls.prefix + name for name in needed if name not in values]:
            raise InputError(f"give {' and '.join(missing)}; no value is assumed")
        return cls(**values)


def forget_shortcuts(cls: type, base: type, meaning: Iterable[str], hooks: Iterable[str]) -> None:
    """Give `cls` the general `hooks` of `base` again if it redefines a member in `meaning`.

    A parent's shortcuts were derived for the parent's definition, and would serve that one.
    """
    # An abstract parent has no definition of its own, and its hooks are meant for its children.
    if set(meaning) & set(vars(cls)) and not all(map(inspect.isabstract, cls.__bases__)):
        for hook in set(hooks) - set(vars(cls)):
            setattr(cls, hook, vars(base)[hook])


def import_path(thing: Any) -> str:
    """The name under which `imported` finds a class or a function."""
    return f"{thing.__module__}.{thing.__qualname__}"


def imported(field: str, path: str) -> Any:
    """What an import path names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{field}: cannot import {path!r}: {error}") from None


def imported_class[Base](field: str, path: str, base: type[Base]) -> type[Base]:
    """The subclass of `base` that an import path names."""
    found = imported(field, path)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{field}: {path!r} is not a subclass of {base.__name__}")
    return found


def require_known(name: object, known: Iterable[str], kind: str, prefix: str = "") -> None:
    """Refuse a name that is not among `known`, with the nearest one and the whole list."""
    options = list(known)
    if name not in options:
        near = difflib.get_close_matches(str(name), options, n=1)
        hint = f" (did you mean '{prefix}{near[0]}'?)" if near else ""
        raise InputError(f"unknown {kind} '{prefix}{name}'{hint}; choose from {', '.join(options)}")


def checked(name: str, value: Any, hint: Any) -> Any:
    """`value` as the annotated type, with lists made tuples, or an `InputError` naming it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    try:
        return _convert(value, hint)
    except TypeError:
        raise InputError(f"{name} must be {_describe(hint)}, not {value!r}") from None


def _convert(value: Any, hint: Any) -> Any:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if origin is Annotated:
        value = _convert(value, args[0])
        if isinstance(value, jax.Array) or all(rule.holds(value) for rule in _rules(hint)):
            return value
    elif origin in (typing.Union, types.UnionType):
        for option in args:
            try:
                return _convert(value, option)
            except TypeError:
                continue
    elif origin is tuple:
        if isinstance(value, list | tuple):
            parts = [args[0]] * len(value) if args[-1] is ... else args
            if len(parts) == len(value):
                return tuple(map(_convert, value, parts))
    elif origin is Literal:
        if value in args:
            return value
    elif hint is float and isinstance(value, jax.Array):
        return value
    elif hint in (int, float):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        # steps=1e6 arrives as a float and is still a whole number.
        if is_number and math.isfinite(value) and (hint is float or value % 1 == 0):
            return hint(value)  # pyrefly: ignore[bad-argument-type]
    elif isinstance(value, origin or hint):
        return value
    raise TypeError


def _describe(hint: Any) -> str:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return " ".join([_describe(args[0]), *(f"({rule.wording})" for rule in _rules(hint))])
    if origin in (typing.Union, types.UnionType):
        return " or ".join(map(_describe, args))
    if origin is tuple:
        if args[-1] is not ... and len(set(args)) > 1:
            return f"[{', '.join(map(_describe, args))}]"
        count = "" if args[-1] is ... else f" of {len(args)}"
        return f"a list{count}, each {_describe(args[0])}"
    if origin is Literal:
        return " or ".join(map(repr, args))
    names = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    names |= {type: "a class", Callable: "a function"}
    return "null" if hint is types.NoneType else names.get(hint, f"a {hint.__name__}")


def _rules(hint: Any) -> list[Rule]:
    return [note for note in typing.get_args(hint)[1:] if isinstance(note, Rule)]


def _read_hints(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


_hints: Callable[[Any], dict[str, Any]] = functools.cache(_read_hints)


def _holds_leaves(hint: Any) -> bool:
    args = typing.get_args(hint)
    if hint is float or (isinstance(hint, type) and issubclass(hint, Config)):
        return True
    return TRACED in args or (STATIC not in args and any(map(_holds_leaves, args)))


def _flatten(config: Config) -> tuple[list[Any], tuple[Any, ...]]:
    values, numeric = config.fields(), config.leaf_fields()
    # A numeric field may hold a word instead, such as "free".
    leaves = {k: v for k, v in values.items() if k in numeric and not isinstance(v, str)}
    static = tuple(item for item in values.items() if item[0] not in leaves)
    leaves |= {name: getattr(config, name) for name in config.attached}
    return list(leaves.values()), (tuple(leaves), static)


def _unflatten(cls: type[Config], layout: tuple[Any, ...], leaves: Iterable[Any]) -> Config:
    # JAX rebuilds pytrees around placeholders, so the checks must not run here.
    config = object.__new__(cls)
    names, static = layout
    vars(config).update(static, **dict(zip(names, leaves, strict=True)))
    return config
