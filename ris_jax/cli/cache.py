"""The persistent compilation cache. Only the command turns it on; library users choose."""

import os
from pathlib import Path

import jax


def enable_compilation_cache() -> None:
    """Keep compiled programs under the user's cache folder, unless JAX is told another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ris-jax")
        jax.config.update("jax_compilation_cache_dir", str(folder))
    # A run has many programs that each compile in under JAX's default threshold of a second.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
