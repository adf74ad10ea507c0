"""Lends the controlling terminal to the command, which runs in its own process group, and takes it back.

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
        """Makes `group` the foreground process group. Returns False if the runner itself is in the background."""
        with _controlling() as terminal:
            if os.tcgetpgrp(terminal) == os.getpgrp():
                settings = termios.tcgetattr(terminal)
                os.tcsetpgrp(terminal, group)
                self._settings = settings
                return True
        return False

    def take_back(self) -> None:
        """Takes the terminal back and restores its settings, because a killed program may leave it in raw mode."""
        settings, self._settings = self._settings, None
        if settings is not None:
            with _controlling() as terminal:
                os.tcsetpgrp(terminal, os.getpgrp())
                termios.tcsetattr(terminal, termios.TCSANOW, settings)


@contextmanager
def _controlling() -> Iterator[int]:
    """Opens the controlling terminal. If it is missing or has hung up, the block ends without an error."""
    terminal = -1
    with suppress(OSError):
        terminal = os.open("/dev/tty", os.O_RDWR)
    # Unless SIGTTOU is blocked, the kernel stops a background process that changes the terminal.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
    try:
        with suppress(OSError, termios.error):
            yield terminal
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if terminal >= 0:
            os.close(terminal)
