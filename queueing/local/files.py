"""Writes files that only their owner may read, and takes and inspects `flock` locks on them."""

import fcntl
import glob
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path) -> BinaryIO:
    """Opens the file for reading and appending. A new one gets mode 0600."""
    return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_private(path: Path, text: str) -> None:
    """Replaces the file atomically, so that neither a reader nor a crash finds it half written."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def try_lock(file: BinaryIO, kind: int = fcntl.LOCK_EX) -> bool:
    """Returns whether it got the lock, which lasts until every process that shares this open file has closed it."""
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
    """Returns the other processes that share the file's exclusive lock. It needs Linux, and finds none elsewhere."""
    name, holders = os.path.realpath(path), set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            # A process that only has the file open shows no lock in fdinfo.
            if (
                os.readlink(descriptor) == name
                and " WRITE " in Path(descriptor.replace("/fd/", "/fdinfo/")).read_text()
            ):
                holders.add(int(descriptor.split("/")[2]))
    return holders - {os.getpid()}
