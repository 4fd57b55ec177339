"""The persistent compilation cache. Only the command turns it on; library users choose."""

import contextlib
import os
import time
import zlib
from pathlib import Path

import jax
from compression import zstd

MAX_BYTES = 2 << 30
CHECKED = ".checked"


def enable_compilation_cache() -> None:
    """Keep compiled programs under the user's cache folder, unless JAX is told another."""
    own = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ris-jax")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(own))
    # A run has many programs that each compile in under JAX's default threshold of a second.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    folder = Path(jax.config.values["jax_compilation_cache_dir"] or own)
    # Other jobs may be tidying too, and a cache that cannot be tidied still works.
    with contextlib.suppress(OSError):
        drop_damaged(folder)
        if folder == own:
            shrink(folder, MAX_BYTES)


def drop_damaged(folder: Path) -> None:
    """Remove the entries that a kill or a full disk cut short, which JAX would never replace."""
    mark, began = folder / CHECKED, time.time()
    since = mark.stat().st_mtime if mark.exists() else 0
    for entry in folder.glob("*-cache"):
        if entry.stat().st_ctime >= since and not _is_whole(entry.read_bytes()):
            entry.unlink(missing_ok=True)
    mark.touch()
    # File times lag the clock by a tick.
    os.utime(mark, (began - 1, began - 1))


def shrink(folder: Path, most_bytes: int) -> None:
    """Remove the entries used longest ago. JAX's own limit takes a lock on every access."""
    entries = {entry: entry.stat() for entry in folder.glob("*-cache")}
    total = sum(status.st_size for status in entries.values())
    for entry in sorted(entries, key=lambda one: max(entries[one].st_atime, entries[one].st_mtime)):
        if total <= most_bytes:
            break
        entry.unlink(missing_ok=True)
        total -= entries[entry].st_size


def _is_whole(stored: bytes) -> bool:
    # JAX uses zlib on Pythons without zstd, which may share the folder.
    for decompress in (zstd.decompress, zlib.decompress):
        with contextlib.suppress(zstd.ZstdError, zlib.error):
            return bool(decompress(stored))
    return False
