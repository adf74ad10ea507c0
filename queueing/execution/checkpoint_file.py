"""The file that a command touches once it has saved its work. Its runner or agent reports that, with its own token."""

import os
import secrets
import tempfile
import time
from contextlib import suppress

CHECKPOINT_FILE = "QUEUEING_CHECKPOINT_FILE"
_OLDEST_SECONDS = 365 * 86400
"""A command can give the file any time, and the service refuses an agent's whole report for an age out of range."""


def new_path() -> str:
    """The command makes the file with its first checkpoint, so most commands cost no file."""
    folder = "/tmp"
    with suppress(FileNotFoundError):  # A command that never checkpoints needs no writable folder.
        folder = tempfile.gettempdir()
    return f"{folder}/checkpoint-{secrets.token_hex(8)}"


def touch(path: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        os.utime(file)
    finally:
        os.close(file)


class CheckpointFile:
    """The command controls the file, so it is never opened here, and no link is followed."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._seen: float | None = None

    def new_checkpoint_age(self) -> float | None:
        """Returns how many seconds ago it was touched, or None if it has not been since the last call."""
        try:
            touched = os.lstat(self.path).st_mtime
        except OSError:
            return None
        if touched == self._seen:
            return None
        self._seen = touched
        return min(max(0, time.time() - touched), _OLDEST_SECONDS)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self.path)
