"""Tells whether the folders that a new pod needs have room. While one has none, the node takes no new work."""

import os
import tempfile
from contextlib import ExitStack
from math import inf
from pathlib import Path

from queueing.execution.process_tree import now

CHECK_SECONDS = 2
_BYTES, _FILES = 2**20, 8
"""A disk with less than this counts as full."""


class Disks:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._problem: str | None = None
        self._checked_at = -inf
        self._is_in_doubt = True

    def doubt(self) -> None:
        """Makes the next check write, since the free space shows neither a quota nor a disk that refuses writes."""
        self._is_in_doubt, self._checked_at = True, -inf

    def problem(self) -> str | None:
        """Says why no pod can be started. Every viewer of the node reads that, so it names no path."""
        if now() >= self._checked_at + CHECK_SECONDS:
            self._problem = self._check("data folder", self._data_dir) or self._check("temporary folder", None)
            self._is_in_doubt, self._checked_at = self._problem is not None, now()
        return self._problem

    def _check(self, name: str, folder: Path | None) -> str | None:
        try:
            disk = os.statvfs(folder or tempfile.gettempdir())
            # A total of 0 means that the file system sets no limit.
            if (disk.f_blocks and disk.f_bavail * disk.f_frsize < _BYTES) or (disk.f_files and disk.f_favail < _FILES):
                return f"the disk of the agent's {name} is full"
            if self._is_in_doubt:
                _try_writing(folder)
        except OSError as error:
            return f"the agent cannot write to its {name} ({os.strerror(error.errno or 0)})"
        return None


def _try_writing(folder: Path | None) -> None:
    with ExitStack() as files:
        for _ in range(_FILES):
            files.enter_context(tempfile.TemporaryFile(dir=folder)).write(bytes(_BYTES // _FILES))
