"""Lending the terminal to a command that runs in a process group of its own.

The runner keeps the terminal, and with it Ctrl-C, until the kernel stops the command for trying to use it.
"""

import os
import signal
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class Terminal:
    def __init__(self) -> None:
        self._settings: list[Any] | None = None

    @property
    def is_lent(self) -> bool:
        return self._settings is not None

    def lend(self, group: int) -> bool:
        """False while the runner itself is in the background."""
        with _controlling() as terminal:
            if os.tcgetpgrp(terminal) == os.getpgrp():
                settings = termios.tcgetattr(terminal)
                os.tcsetpgrp(terminal, group)
                self._settings = settings
                return True
        return False

    def take_back(self) -> None:
        """With its settings as they were, since a killed program leaves it raw."""
        settings, self._settings = self._settings, None
        if settings is not None:
            with _controlling() as terminal:
                os.tcsetpgrp(terminal, os.getpgrp())
                termios.tcsetattr(terminal, termios.TCSANOW, settings)


@contextmanager
def _controlling() -> Iterator[int]:
    """A terminal that is missing, or has hung up, ends the block quietly."""
    terminal = -1
    with suppress(OSError):
        terminal = os.open("/dev/tty", os.O_RDWR)
    # Otherwise the kernel stops a background process that touches the terminal.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
    try:
        with suppress(OSError, termios.error):
            yield terminal
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if terminal >= 0:
            os.close(terminal)
