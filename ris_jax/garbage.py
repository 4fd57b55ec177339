"""Garbage collection in the processes that this package starts. Importing it changes nothing."""

import gc


def collect_rarely() -> None:
    """Importing and tracing make millions of objects that live on, and are not worth visiting."""
    gc.set_threshold(100_000)
