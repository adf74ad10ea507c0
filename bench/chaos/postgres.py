"""One of a run's two Postgres servers. Either can be made a standby of the other."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from queueing.local.ports import free_port
from queueing.local.postgres import OWNER, Postgres


class Server(Postgres):
    def __init__(self, folder: Path, number: int, password: str, host: str) -> None:
        (own := folder / "postgres" / str(number)).mkdir(parents=True)
        super().__init__(own, free_port(), password)
        self._host = host
        # Only the data is on the disk that a fault fills.
        self.log, self.pid_file = folder / "logs" / f"postgres-{number}.log", folder / "run" / f"postgres-{number}.pid"

    def copy(self, primary: Postgres, address: str) -> None:
        """Replaces its data. Once started, it follows the primary at that address."""
        shutil.rmtree(self._data, ignore_errors=True)
        command = [self.programs / "pg_basebackup", "-D", self._data, "-h", address, "-p", str(primary.port)]
        command += ["-U", OWNER, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        subprocess.run(command, env={"PGPASSWORD": self._password}, check=True, timeout=120)

    def _spawn(self, command: Sequence[str | Path], inherit: Sequence[int] = (), **options: Any) -> None:
        # The WAL is kept, so that a new standby still finds where its copy ends.
        super()._spawn([*command, f"--listen_addresses={self._host}", "--wal_keep_size=128MB"], inherit, **options)
