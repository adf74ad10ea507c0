"""Finds the Postgres and Redis programs: the machine's own if their versions fit, and otherwise conda-forge's."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from queueing import settings
from queueing.local import conda
from queueing.local.account import Account
from queueing.local.errors import CannotRun

_OLDEST_POSTGRES, _INSTALLED_POSTGRES = 14, 18
_OLDEST_REDIS, _INSTALLED_REDIS = 6, 8

# Debian, Red Hat and Homebrew keep Postgres's server programs off the PATH.
_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql@*/bin",
    "/usr/local/opt/postgresql@*/bin",
)


def postgres_folder(account: Account, major: int | None = None) -> Path:
    """Returns the folder with `postgres` and `initdb`. Existing data needs the major version that made it."""
    for folder in _postgres_folders():
        found = _major_version(folder / "postgres", account)
        if (found == major if major else found >= _OLDEST_POSTGRES) and (folder / "initdb").exists():
            return folder
    remedy = f"install PostgreSQL {major or f'{_OLDEST_POSTGRES} or newer'}, or set {settings.DATABASE_URL}"
    return _runnable(conda.installed("postgresql", major or _INSTALLED_POSTGRES, remedy) / "postgres", account).parent


def redis_program(account: Account) -> Path:
    for name in ("redis-server", "valkey-server"):
        if (found := shutil.which(name)) and _major_version(Path(found), account) >= _OLDEST_REDIS:
            return Path(found)
    remedy = f"install Redis {_OLDEST_REDIS} or newer, or set {settings.REDIS_URL}"
    return _runnable(conda.installed("redis-server", _INSTALLED_REDIS, remedy) / "redis-server", account)


def _postgres_folders() -> Iterator[Path]:
    if found := shutil.which("postgres"):
        yield Path(os.path.realpath(found)).parent
    for pattern in _POSTGRES_FOLDERS:
        yield from map(Path, sorted(glob.glob(pattern), reverse=True))


def _major_version(program: Path, account: Account) -> int:
    """Returns the program's major version, or 0 if the account cannot run it."""
    try:
        answer = subprocess.run(
            [program, "--version"], capture_output=True, timeout=30, check=True, **account.spawn_options()
        )
    except (OSError, subprocess.SubprocessError):
        return 0
    version = re.search(rb"(?:\(PostgreSQL\) |v=)(\d+)", answer.stdout)
    return int(version[1]) if version else 0


def _runnable(program: Path, account: Account) -> Path:
    if not _major_version(program, account):
        raise CannotRun(
            f"User {account.uid} cannot run {program}. Delete {program.parent.parent} to have it installed again, "
            f"or set {conda.CACHE_DIR} to a folder that every user may enter."
        )
    return program
