"""Compiling sooner: side by side, and on a CPU without passes that cost more than they save."""

import contextlib
import functools
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from ris_jax.cores import core_count, on_cpu

LEVEL = "xla_backend_optimization_level"
BRIEF, USUAL = 0, 1
"""Against XLA's own 3, level 1 compiles up to 2.5 times sooner and runs nearly as fast. Level 0
compiles sooner still and runs three times slower, which suits a program that runs once."""
BRIEF_FLAGS = f"--{LEVEL}={BRIEF} --xla_backend_extra_options=xla_cpu_use_multi_output_fusion"
"""``XLA_FLAGS`` for a process whose programs all run briefly. Fewer kernels compile sooner."""


class Program:
    """`jax.jit` at this level on a CPU, unless ``XLA_FLAGS`` sets one.

    Compiled code cannot call it.
    """

    def __init__(self, function: Callable[..., Any], level: int = USUAL, **options: Any) -> None:
        self.function, self.level, self.options = function, level, options
        functools.update_wrapper(self, function)

    @functools.cached_property
    def jitted(self) -> Any:
        """Made on first use, so that an import starts no backend."""
        ours = on_cpu() and LEVEL not in os.environ.get("XLA_FLAGS", "")
        chosen = {LEVEL: self.level} if ours else None
        return jax.jit(self.function, compiler_options=chosen, **self.options)

    def __call__(self, *arguments: Any) -> Any:
        return self.jitted(*arguments)

    def compiled(self, *arguments: Any) -> Any:
        """For arguments like these, without running. A later call finds it."""
        return self.jitted.lower(*arguments).compile()


def brief(function: Callable[..., Any]) -> Program:
    """A program that runs too little to repay any optimising."""
    return Program(function, BRIEF)


def strongly_typed[Tree](tree: Tree) -> Tree:
    """Without weak types, for which the next program would be compiled once more."""
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), tree)


def with_leaves[Tree](tree: Tree, by_number: Mapping[int, Any]) -> Tree:
    """With some leaves replaced, so that a program can take those alone as an argument."""
    leaves, layout = jax.tree.flatten(tree)
    return jax.tree.unflatten(layout, map(by_number.get, range(len(leaves)), leaves))


@contextlib.contextmanager
def waiting_threads() -> Generator[ThreadPoolExecutor]:
    """Long calls into XLA wait in these, so that the main thread can answer a signal."""
    # The precision may be set for this thread alone.
    precision = functools.partial(jax.enable_x64, jax.config.values["jax_enable_x64"])
    threads = ThreadPoolExecutor(core_count(), initializer=lambda: precision().__enter__())
    try:
        yield threads
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`work` on each item, a core each. The last are taken to be the longest, and go first."""
    with waiting_threads() as threads:
        return list(threads.map(work, items[::-1]))[::-1]
