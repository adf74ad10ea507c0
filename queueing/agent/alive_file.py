"""The file by which a container's health check sees that the service answers the agent."""

import logging
import os

log = logging.getLogger(__name__)


class AliveFile:
    def __init__(self, path: str | None) -> None:
        self._path = path
        self._has_warned = False

    def touch(self) -> None:
        """A failure is only logged, since the pods matter more than the health check."""
        if self._path is None:
            return
        try:
            # The agent may be root, and one of its commands may have put a link or a FIFO there.
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)
            try:
                os.utime(file)
            finally:
                os.close(file)
        except OSError as error:
            if not self._has_warned:
                log.warning("The --alive-file cannot be touched: %s", error)
            self._has_warned = True
        else:
            self._has_warned = False
