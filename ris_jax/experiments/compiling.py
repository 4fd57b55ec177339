"""Compiling sooner where a program runs too little to repay the optimiser."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ris_jax.cores import on_cpu

UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
"""On a CPU, programs then compile up to six times sooner and run about three times slower."""


def as_flags(options: dict[str, Any]) -> str:
    """Compiler options as ``XLA_FLAGS`` takes them."""
    return " ".join(f"--{name}={str(value).lower()}" for name, value in options.items())


class BriefProgram:
    """`jax.jit` with `UNOPTIMISED` on a CPU. It cannot be called from compiled code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(self, function)

    @functools.cached_property
    def jitted(self) -> Any:
        """Made on first use, so that an import starts no backend."""
        return jax.jit(self.function, compiler_options=UNOPTIMISED if on_cpu() else None)

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)
