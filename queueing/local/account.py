"""The user that the embedded servers run as. Postgres refuses root, so root borrows an unprivileged account."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from queueing.local.errors import CannotRun

_BORROWED = ("queueing", "postgres", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def is_borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def spawn_options(self) -> dict[str, Any]:
        """Arguments for `subprocess`. The environment is bare, so that no secret or PG* setting leaks in."""
        options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        return options | {"user": self.uid, "group": self.gid, "extra_groups": []} if self.is_borrowed else options

    def own(self, path: Path) -> None:
        """Hand over a file, or a folder with all that is in it."""
        if self.is_borrowed and path.stat().st_uid != self.uid:
            for entry in (*path.rglob("*"), path):
                os.chown(entry, self.uid, self.gid, follow_symlinks=False)

    @contextmanager
    def reach(self, path: Path) -> Iterator[tuple[str, int]]:
        """A name by which this account's process can open `path`, and a descriptor that it must inherit for that.

        A borrowed account cannot walk through root's private folders, and they should stay private. A descriptor's
        entry in /proc leads straight to the file.
        """
        descriptor = os.open(path, os.O_RDONLY)
        try:
            yield (f"/proc/self/fd/{descriptor}" if self.is_borrowed else str(path.absolute())), descriptor
        finally:
            os.close(descriptor)


def server_account() -> Account:
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if Path("/proc/self/fd").is_dir():
        for name in _BORROWED:
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return Account(entry.pw_uid, entry.pw_gid)
    raise CannotRun("Postgres cannot run as root, and no other account can be borrowed here. Run as a plain user.")
