"""The temporary folder of a demo. As with `queueing up`, the next run stops what a killed one has left running."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from queueing.cli.demo import cloud
from queueing.cli.output.terminal import note
from queueing.local.files import open_private, try_lock
from queueing.local.folder import DataFolder

_PREFIX, _LOCK = "queueing-demo-", "demo.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a temporary folder. After a failure its logs are kept, because the error may refer to them."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    logs, keeps_logs = folder / "logs", False
    with open_private(draft := folder / "draft") as lock:
        try_lock(lock)
        draft.rename(folder / _LOCK)  # Another demo must never find it unlocked.
        try:
            yield folder
        except Exception:
            if keeps_logs := any(logs.glob("*")):
                note(f"The demo failed. Its logs are kept in {logs}.")
            raise
        finally:
            for path in set(folder.iterdir()) - {logs} if keeps_logs else {folder}:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()


def remove_abandoned() -> None:
    """Stops and removes what this user's killed demos have left."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(FileNotFoundError):
            if _is_private(folder):
                _remove_if_abandoned(folder)


def _is_private(folder: Path) -> bool:
    """Whoever can write to it could name any process in a pid file."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _remove_if_abandoned(folder: Path) -> None:
    from queueing.local.stack import stop_orphans  # An install of the client alone cannot import it.

    with (folder / _LOCK).open("rb") as lock:
        if try_lock(lock) and (folder / _LOCK).exists():
            cloud.stop_orphans(folder)
            stop_orphans(DataFolder(folder), note)
            shutil.rmtree(folder, ignore_errors=True)
