"""The data folder of `queueing up`: its lock, its secrets, and the addresses by which commands find it."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import platformdirs

from queueing.local.errors import CannotRun
from queueing.local.files import is_locked, open_private, try_lock, write_private
from queueing.local.waiting import eventually


def _secret() -> str:
    return secrets.token_hex(24)


@dataclass
class Credentials:
    """The secrets and ports of a data folder. They are generated once, so that tokens and URLs outlive a restart."""

    token: str = field(default_factory=_secret)
    database_password: str = field(default_factory=_secret)
    dashboard_password: str = field(default_factory=_secret)
    redis_password: str = field(default_factory=_secret)
    database_port: int | None = None
    redis_port: int | None = None
    local_port: int | None = None
    agent_token: str | None = None


@dataclass(frozen=True)
class Addresses:
    url: str
    """It is plain HTTP on loopback, for this machine."""
    token: str
    dashboard_url: str | None
    database_url: str
    redis_url: str
    public_url: str | None = None
    """It is set if the API has TLS, or listens on another address."""
    needs_ca_file: bool = False
    ca_file: str | None = None
    """A file that verifies the certificate, if one is needed and known."""

    @property
    def sign_in_link(self) -> str:
        """A link to the web page. The token is in the fragment, which browsers send to no server."""
        return f"{self.url}/#token={quote(self.token, safe='')}"


_Record = TypeVar("_Record", Credentials, Addresses)


class DataFolder:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or platformdirs.user_data_path("queueing")).expanduser().absolute()
        self._lock = self.path / "up.lock"
        self._credentials = self.path / "credentials.json"
        self._addresses = self.path / "addresses.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as held:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = held.enter_context(open_private(self._lock))
            except OSError as error:
                raise CannotRun(f"Cannot use {self.path}: {error.strerror}. Choose another --data-dir.") from error
            if os.fstat(lock.fileno()).st_uid != os.geteuid():
                raise CannotRun(
                    f"{self.path} holds another user's data. Run as that user, or choose another --data-dir."
                )
            # Commands that look for a running `up` hold the lock for an instant.
            if not eventually(lambda: try_lock(lock), 0.5):
                raise CannotRun(
                    f"Another `queueing up` (pid {self._lock.read_text().strip()}) is using {self.path}. "
                    "Stop it, or choose another --data-dir."
                )
            self.unpublish()
            lock.truncate(0)
            lock.write(b"%d\n" % os.getpid())
            yield

    def is_in_use(self) -> bool:
        return is_locked(self._lock)

    def credentials(self) -> Credentials:
        return _read(self._credentials, Credentials) or Credentials()

    def save_credentials(self, credentials: Credentials) -> None:
        write_private(self._credentials, json.dumps(asdict(credentials), indent=2))

    def publish(self, addresses: Addresses) -> None:
        write_private(self._addresses, json.dumps(asdict(addresses), indent=2))

    def unpublish(self) -> None:
        self._addresses.unlink(missing_ok=True)

    def addresses(self) -> Addresses | None:
        """Returns the addresses of the `up` that uses this folder, if any. Waits for one that is still starting."""
        eventually(lambda: not self.is_in_use() or self._addresses.exists(), 600)
        return _read(self._addresses, Addresses) if self.is_in_use() else None


def _read(path: Path, kind: type[_Record]) -> _Record | None:
    try:
        return kind(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise CannotRun(f"{path} is damaged: {error}. Restore it from a backup.") from error
