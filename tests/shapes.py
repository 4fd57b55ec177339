"""Enforces the source's jaxtyping annotations while the tests run. `conftest` installs it.

Arrays may be NumPy's, which JAX takes as well. An axis name has one length throughout a call,
also inside the named tuples that describe one draw.
"""

import functools
import inspect
import typing

import jaxtyping

ONE_DRAW = {"Channels", "Cascade", "Design", "Link", "Problem", "Report", "Matches"}
OTHER_SIZES = {"surface_shape", "race", "reduced", "leaning_starts"}
"""Functions whose named tuples are batches, or of two sizes."""
KERNELS = ("ris_jax.physics", "ris_jax.surfaces", "ris_jax.objectives", "ris_jax.solvers")


def _array_hints(hint):
    hint = getattr(hint, "__value__", hint)
    if inspect.isclass(hint) and issubclass(hint, jaxtyping.AbstractArray):
        return [hint]
    return [] if typing.get_origin(hint) is tuple else _options(hint)


def _options(hint):
    is_union = typing.get_origin(hint) is typing.Union or type(hint).__name__ == "UnionType"
    return [one for part in typing.get_args(hint) * is_union for one in _array_hints(part)]


@functools.cache
def _shape(hint):
    hints = hint != jaxtyping.PRNGKeyArray and _array_hints(hint)
    return jaxtyping.Shaped[typing.Any, hints[0].dim_str] if hints else None


def _check(where, value, hint, inside):
    if inside and type(value).__name__ in ONE_DRAW:
        for name, part in type(value).__annotations__.items():
            _check(f"{where}.{name}", getattr(value, name), part, inside)
    elif isinstance(value, tuple) and typing.get_origin(hint) is tuple:
        for part, own in zip(value, typing.get_args(hint), strict=False):
            _check(where, part, own, inside)
    # The hint comes first: `shape` may be a checked property, whose check would then never end.
    elif (shape := _shape(hint)) and hasattr(value, "shape") and not isinstance(value, shape):
        raise TypeError(f"{where} has shape {value.shape}, not [{shape.dim_str}]")


def checked(function):
    """A type checker in the form that `jaxtyping.install_import_hook` takes."""
    signature = inspect.signature(function)
    hints = {name: one.annotation for name, one in signature.parameters.items()}
    in_order = function.__code__.co_varnames[: function.__code__.co_argcount]
    inside = function.__module__.startswith(KERNELS)
    inside &= not OTHER_SIZES & set(function.__qualname__.split("."))

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        for name, value in (*zip(in_order, args, strict=False), *kwargs.items()):
            _check(name, value, hints.get(name), inside)
        result = function(*args, **kwargs)
        _check("the result", result, signature.return_annotation, inside)
        return result

    return wrapper
