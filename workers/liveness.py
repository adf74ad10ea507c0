"""Showing that a worker is alive: in a file for a container's health check, and in Postgres for `queueing doctor`."""

import os
import socket
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from queueing.service.context import Service
from queueing.service.operations import health
from queueing.store.operations.worker_status import SIGN_EVERY_SECONDS


class Presence:
    def __init__(self, service: Service, queues: Sequence[str], alive_file: Path | None) -> None:
        self.name = f"worker-{os.getpid()}@{socket.gethostname()}"
        self._service = service
        self._queues = queues
        self._version = version("queueing")
        self._alive_file = alive_file
        self._next_sign = 0.0

    def show(self) -> None:
        """A failure of one of the two signs does not keep the other from being given."""
        try:
            self._sign()
        finally:
            if self._alive_file is not None:
                self._alive_file.touch()

    def _sign(self) -> None:
        if time.monotonic() >= self._next_sign:
            health.sign(self._service, self.name, self._queues, self._version)
            self._next_sign = time.monotonic() + SIGN_EVERY_SECONDS

    def withdraw(self) -> None:
        health.sign_off(self._service, self.name)
