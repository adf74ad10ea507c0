"""Runs the API and the Celery workers as child processes, by module name, because this layer may not import them."""

import http.client
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from queueing.local.child import Program
from queueing.local.ports import HOST


def api_command(host: str, port: int) -> list[str]:
    # -P keeps the current folder off the import path, where a user's modules could hide the service's.
    return [sys.executable, "-P", "-m", "queueing.api", "--host", host, "--port", str(port)]


def worker_command(queues: str | None = None, alive_file: Path | None = None) -> list[str]:
    command = [sys.executable, "-P", "-m", "queueing.workers"]
    if queues:
        command += ["--queues", queues]
    if alive_file:
        command += ["--alive-file", str(alive_file)]
    return command


class Api(Program):
    def __init__(self, name: str, folder: Path, port: int, environment: Mapping[str, str]) -> None:
        super().__init__(name, folder, api_command(HOST, port), environment, lambda: _answers_ready(port))
        self.url = f"http://{HOST}:{port}"


class Worker(Program):
    def __init__(self, name: str, folder: Path, environment: Mapping[str, str], queues: str | None = None) -> None:
        self.alive_file = folder / "run" / f"{name}.alive"
        super().__init__(name, folder, worker_command(queues, self.alive_file), environment, self.alive_file.exists)

    def launch(self) -> None:
        self.alive_file.unlink(missing_ok=True)
        super().launch()


def _answers_ready(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
