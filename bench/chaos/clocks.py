"""Sets the time of day of one process, with libfaketime. Its monotonic clocks stay true, as when a real one is set."""

import glob
from pathlib import Path

from queueing.local.files import write_private

SITE_CODE = """
import os, select, time

# Under libfaketime 0.9.10, Python's own sleep fails with EINVAL.
time.sleep = lambda seconds: select.select([], [], [], seconds)
# It names here the shared memory that it has made, which a killed process would leave behind.
if names := os.environ.pop("FAKETIME_SHARED", "").split():
    os.unlink(f"/dev/shm/sem.{names[0][1:]}")
    os.unlink(f"/dev/shm{names[1]}")
"""
"""For the process's `sitecustomize`."""


def library() -> str | None:
    patterns = ("/usr/lib*/faketime", "/usr/lib/*/faketime", "/usr/local/lib/faketime")
    return next((found for each in patterns for found in glob.glob(f"{each}/libfaketimeMT.so.1")), None)


class Clock:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.shift(0)

    def variables(self) -> dict[str, str]:
        return {
            "LD_PRELOAD": library() or "",
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def shift(self, seconds: int) -> None:
        write_private(self._file, f"{seconds:+d}\n")
