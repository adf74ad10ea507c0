"""Chooses the Unix user that runs Postgres and Redis. Postgres refuses root, so root uses an unprivileged account."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from queueing.local.errors import CannotRun

_UNPRIVILEGED_USERS = ("queueing", "postgres", "daemon", "nobody")
"""`nobody` is the last resort, because an agent runs commands as that."""


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def is_other_user(self) -> bool:
        return self.uid != os.geteuid()

    def spawn_options(self) -> dict[str, Any]:
        """Returns arguments for `subprocess`. The environment is minimal, so that no secret or PG* setting leaks in."""
        options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        return options | {"user": self.uid, "group": self.gid, "extra_groups": []} if self.is_other_user else options

    def take_ownership(self, path: Path) -> None:
        """Makes this account the owner of a file, or of a folder and its contents."""
        if self.is_other_user and path.stat().st_uid != self.uid:
            for entry in (*path.rglob("*"), path):
                os.chown(entry, self.uid, self.gid, follow_symlinks=False)

    @contextmanager
    def accessible_path(self, path: Path) -> Iterator[tuple[str, int]]:
        """Yields a name by which this account's process can open `path`, and a descriptor that it must inherit.

        Another user cannot enter root's private folders, which should stay private. The descriptor's entry in /proc
        leads to the file without passing through them.
        """
        descriptor = os.open(path, os.O_RDONLY)
        try:
            yield (f"/proc/self/fd/{descriptor}" if self.is_other_user else str(path.absolute())), descriptor
        finally:
            os.close(descriptor)


def server_account() -> Account:
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if Path("/proc/self/fd").is_dir():
        for name in _UNPRIVILEGED_USERS:
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return Account(entry.pw_uid, entry.pw_gid)
    raise CannotRun("Postgres cannot run as root, and no other account can be borrowed here. Run as a plain user.")
