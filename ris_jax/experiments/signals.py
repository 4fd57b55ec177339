"""Holding back the signals that end a job until it has saved."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self

# Submitit asks Slurm for SIGUSR2 ahead of a time limit or pre-emption, and requeues on it.
HELD = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)


class HeldSignals:
    """Inside this context, Ctrl-C, SIGTERM and SIGUSR2 wait for `deliver` or for its end.

    Each then does what it would have done: raise, end the process, or run a launcher's handler.
    With `first`, a signal waits only for that call.
    """

    def __init__(self, first: Callable[[], None] | None = None) -> None:
        self.first = first
        self.waiting: list[int] = []
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        # Python delivers signals to the main thread alone.
        if threading.current_thread() is threading.main_thread():
            heeded = [one for one in HELD if signal.getsignal(one) not in (signal.SIG_IGN, None)]
            self._handlers = {number: signal.signal(number, self._hold) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        while self.waiting:
            signal.raise_signal(self.waiting.pop(0))

    def deliver(self) -> None:
        """Let the waiting signals act, and hold again if the program outlives them."""
        self.__exit__()
        self.__enter__()

    def _hold(self, number: int, frame: object) -> None:
        self.waiting.append(number)
        if self.first and len(self.waiting) == 1:
            self.first()
            self.deliver()
