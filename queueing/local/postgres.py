"""Creates and runs the Postgres of `queueing up`. It listens on loopback only, and every login needs a password."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from queueing.local.account import server_account
from queueing.local.binaries import postgres_folder
from queueing.local.child import Child
from queueing.local.errors import CannotRun
from queueing.local.files import write_private
from queueing.local.ports import HOST

OWNER = "queueing"


class Postgres(Child):
    # SIGTERM would wait for every client to leave.
    STOP_SIGNAL = signal.SIGINT

    def __init__(self, folder: Path, port: int, password: str, *, durable: bool = True) -> None:
        super().__init__("postgres", folder, self.STOP_SIGNAL)
        self.port = port
        self._password = password
        self._durable = durable
        self._account = server_account()
        # The private parent folder keeps out other programs that run as the server's user.
        self._data = folder / "postgres" / "data"
        self._data.parent.mkdir(mode=0o700, exist_ok=True)
        major = int((self._data / "PG_VERSION").read_text()) if self._data.exists() else None
        self.programs = postgres_folder(self._account, major)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{OWNER}:{self._password}@{HOST}:{self.port}/{database}"

    def launch(self) -> None:
        if not self._data.exists():
            self._initialise()
        self._account.take_ownership(self._data)
        # Postgres would take any process with the old pid for a live server. The free lock shows that none is left.
        if self._status()[:1] == [str(self.pid)] and not self.has_processes:
            (self._data / "postmaster.pid").unlink()
        options = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "shared_buffers": "256MB",
            "max_wal_size": "2GB",
            # Compiling a statement can take seconds, and none of ours runs long enough to win them back.
            "jit": "off",
            "fsync": "on" if self._durable else "off",
        }
        with self._account.accessible_path(self._data) as (data, descriptor):
            self._spawn(
                [self.programs / "postgres", "-D", data, *(f"--{name}={value}" for name, value in options.items())],
                [descriptor],
                **self._account.spawn_options(),
            )

    def restore(self, dump: Path, database: str) -> None:
        command = [str(self.programs / "pg_restore"), "--no-owner", "--no-acl", "--single-transaction"]
        command += ["-h", HOST, "-p", str(self.port), "-U", OWNER, "-d", database, str(dump.absolute())]
        result = subprocess.run(command, capture_output=True, env={"PGPASSWORD": self._password, "LC_ALL": "C"})
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
            raise CannotRun(
                f"Nothing was restored: {cause}. It takes a `pg_dump --format=custom` of no newer a Postgres."
            )

    def is_ready(self) -> bool:
        status = self._status()
        return status[:1] == [str(self.pid)] and status[7:8] == ["ready"]

    def _status(self) -> list[str]:
        """Returns the lines of postmaster.pid, from which pg_ctl too learns that the server is ready."""
        with suppress(FileNotFoundError):
            return [line.strip() for line in (self._data / "postmaster.pid").read_text(errors="replace").splitlines()]
        return []

    def _initialise(self) -> None:
        """Runs initdb in a temporary folder and renames it, so that an interruption leaves no partial database."""
        for abandoned in self._data.parent.glob("new-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="new-", dir=self._data.parent, ignore_cleanup_errors=True) as scratch:
            draft, secret = Path(scratch, "data"), Path(scratch, "password")
            draft.mkdir(mode=0o700)
            write_private(secret, self._password)
            self._account.take_ownership(draft)
            self._account.take_ownership(secret)
            with (
                self._account.accessible_path(draft) as (data, data_fd),
                self._account.accessible_path(secret) as (password, password_fd),
            ):
                command = [str(self.programs / "initdb"), "-D", data, "-U", OWNER, f"--pwfile={password}"]
                command += ["--auth=scram-sha-256", "-E", "UTF8", "--locale=C", *([] if self._durable else ["-N"])]
                result = subprocess.run(
                    command, capture_output=True, pass_fds=(data_fd, password_fd), **self._account.spawn_options()
                )
            if result.returncode:
                cause = result.stderr.decode(errors="replace").strip().partition("\n")[0]
                raise CannotRun(f"Could not create a database in {self._data}: {cause}. Try another --data-dir.")
            draft.rename(self._data)
