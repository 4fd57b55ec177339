"""Using every core of a CPU, and telling it from an accelerator."""

import os

import jax

MAX_CORES = 16
"""Each one in use takes working memory, and a container may see far more cores than it gets."""


def on_cpu() -> bool:
    """Whether programs are being built for a CPU. Some take another form elsewhere."""
    return jax.default_backend() == "cpu"


def core_count() -> int:
    """The cores that this process may run on, up to `MAX_CORES`."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, MAX_CORES)


def take_share(index: int, count: int) -> None:
    """Keep this process to its own cores, as number `index` of `count` side by side."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[index % len(cores) :: count])


def use_all_cores() -> None:
    """Make each core a JAX device, so that seeds and draws are split over them.

    One device keeps little more than one core busy on this work. Call it before any JAX
    computation. It changes nothing if ``JAX_NUM_CPU_DEVICES`` is set.
    """
    if jax.config.values["jax_num_cpu_devices"] < 0:
        jax.config.update("jax_num_cpu_devices", core_count())
