"""File systems in memory, which a fault can fill."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.chaos import namespaces

_BYTES, _SLACK_BYTES = 4 * 2**30, 32 * 2**20
_TOP_UP_SECONDS = 0.02


@contextmanager
def mounted(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    namespaces.run("mount", "-t", "tmpfs", "-o", f"size={_BYTES},mode=700", "chaos", folder)
    try:
        yield
    finally:
        namespaces.run("umount", "--lazy", folder)


@contextmanager
def filled(folder: Path) -> Iterator[None]:
    """Shrinks the file system, and writes a file that takes the rest, and whatever is freed later."""
    if not folder.is_mount():
        raise RuntimeError(f"{folder} has no file system of its own")
    _resize(folder, shutil.disk_usage(folder).used + _SLACK_BYTES)
    stopping = threading.Event()
    with (folder / "ballast").open("xb", buffering=0) as ballast:
        os.unlink(ballast.name)

        def fill() -> None:
            try:
                while True:
                    ballast.write(bytes(2**16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

        def keep_full() -> None:
            while not stopping.wait(_TOP_UP_SECONDS):
                fill()

        fill()
        (thread := threading.Thread(target=keep_full, name="ballast")).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
            _resize(folder, _BYTES)


def _resize(folder: Path, size: int) -> None:
    namespaces.run("mount", "-o", f"remount,size={size}", folder)
