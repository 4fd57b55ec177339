"""One of the processes that `run_workers` starts."""

import contextlib
import os
import signal
import sys
import threading

from ris_jax.cores import take_share
from ris_jax.figures.building import figure
from ris_jax.garbage import collect_rarely


def _work(name: str, budget: str, out: str, quiet: str, index: str, count: str) -> None:
    take_share(int(index), int(count))
    collect_rarely()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        figure(name, budget, out=out, worker=int(index), quiet=quiet == "1")


def _stop_with_parent() -> None:
    """The pipe closes however the parent ends. The signal lets the current run save."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    _work(*sys.argv[1:])
