"""Runs the Redis of `queueing up`. It only carries Celery's messages, so it keeps nothing on disk."""

import socket
from pathlib import Path

from queueing.local.account import server_account
from queueing.local.binaries import redis_program
from queueing.local.child import Child
from queueing.local.files import write_private
from queueing.local.ports import HOST

# Messages do not wait for its housekeeping, which at the usual 10 a second is a seventh of an idle service's CPU time.
_SETTINGS = 'save ""\nappendonly no\nhz 2\n'


class Redis(Child):
    def __init__(self, folder: Path, port: int, password: str) -> None:
        super().__init__("redis", folder)
        self.port = port
        self._password = password
        self._account = server_account()
        self.program = redis_program(self._account)

    def url(self, database: int = 0) -> str:
        return f"redis://:{self._password}@{HOST}:{self.port}/{database}"

    def launch(self) -> None:
        # The configuration goes to standard input, because any user can read a command line.
        path = self.pid_file.with_suffix(".conf")
        write_private(path, f"bind {HOST}\nport {self.port}\nrequirepass {self._password}\n{_SETTINGS}")
        with path.open("rb") as configuration:
            self._spawn([self.program, "-"], stdin=configuration, **self._account.spawn_options())

    def is_ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), timeout=1) as connection:
                connection.sendall(f"AUTH {self._password}\r\n".encode())
                return connection.recv(16).startswith(b"+OK")
        except OSError:
            return False
