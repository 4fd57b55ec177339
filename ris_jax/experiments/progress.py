"""Messages and progress bars, on standard error so that standard output holds results alone."""

import contextlib
from collections.abc import Callable, Generator

import rich.console
import rich.progress


class Progress:
    """Shows a bar on a terminal and plain lines in a log. `quiet` keeps only the warnings."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.console = rich.console.Console(
            stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    def say(self, message: str) -> None:
        """One line of progress."""
        if not self.quiet:
            self.console.print(message)

    def warn(self, message: str) -> None:
        """Something that the user must know although the run goes on."""
        self.console.print(f"warning: {message}")

    @contextlib.contextmanager
    def bar(self, label: str, total: int) -> Generator[Callable[[int], None]]:
        """A bar, and the function that sets how much of `total` is done."""
        hidden = self.quiet or not (self.console.is_terminal or self.console.is_jupyter)
        with rich.progress.Progress(console=self.console, transient=True, disable=hidden) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.update(task, completed=done)
