"""Private files and locks."""

import fcntl
import glob
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path) -> BinaryIO:
    """Open for reading and appending, creating the file for its owner alone."""
    return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_private(path: Path, text: str) -> None:
    """Replace the file whole and durably: a reader, or a crash, never meets half of it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def try_lock(file: BinaryIO, kind: int = fcntl.LOCK_EX) -> bool:
    """The lock lasts until every process that shares this open file has closed it or died."""
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def lock_holders(path: Path) -> set[int]:
    """The other processes that share the file's exclusive lock. Only Linux tells, so elsewhere there are none."""
    name, holders = os.path.realpath(path), set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            # One that merely has the file open shows no lock.
            if (
                os.readlink(descriptor) == name
                and " WRITE " in Path(descriptor.replace("/fd/", "/fdinfo/")).read_text()
            ):
                holders.add(int(descriptor.split("/")[2]))
    return holders - {os.getpid()}
