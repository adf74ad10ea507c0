"""Reports that a worker is alive: in a file for a container's health check, and in Postgres for `queueing doctor`."""

import os
import socket
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from queueing.service.context import Service
from queueing.service.operations import health
from queueing.store.operations.worker_status import REPORT_EVERY_SECONDS


class Liveness:
    def __init__(self, service: Service, queues: Sequence[str], alive_file: Path | None) -> None:
        self.name = f"worker-{os.getpid()}@{socket.gethostname()}"
        self._service = service
        self._queues = queues
        self._version = version("queueing")
        self._alive_file = alive_file
        self._next_report = 0.0

    def report(self) -> None:
        """Touches the file even if Postgres cannot be reached."""
        try:
            self._report_to_postgres()
        finally:
            if self._alive_file is not None:
                self._alive_file.touch()

    def _report_to_postgres(self) -> None:
        if time.monotonic() >= self._next_report:
            health.sign(self._service, self.name, self._queues, self._version)
            self._next_report = time.monotonic() + REPORT_EVERY_SECONDS

    def deregister(self) -> None:
        health.sign_off(self._service, self.name)
