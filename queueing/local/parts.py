"""Runs the API and the Celery workers as child processes, by module name, because this layer may not import them."""

import http.client
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from queueing.listening import Listening
from queueing.local.child import Program
from queueing.local.ports import HOST


def api_command(listening: Listening, port: int, local_port: int | None = None) -> list[str]:
    # -P keeps the current folder off the import path, where a user's modules could hide the service's.
    command = [sys.executable, "-P", "-m", "queueing.api", "--host", listening.host, "--port", str(port)]
    if certificate := listening.certificate:
        command += ["--tls-cert", str(certificate.file), "--tls-key", str(certificate.key_file)]
    if local_port:
        command += ["--local-port", str(local_port)]
    return command


def worker_command(queues: str | None = None, alive_file: Path | None = None) -> list[str]:
    command = [sys.executable, "-P", "-m", "queueing.workers"]
    if queues:
        command += ["--queues", queues]
    if alive_file:
        command += ["--alive-file", str(alive_file)]
    return command


class Api(Program):
    def __init__(
        self,
        name: str,
        folder: Path,
        port: int,
        environment: Mapping[str, str],
        listening: Listening | None = None,
        local_port: int | None = None,
    ) -> None:
        command, plain_port = api_command(listening or Listening(), port, local_port), local_port or port
        super().__init__(name, folder, command, environment, lambda: _answers_ready(plain_port))
        self.url = f"http://{HOST}:{plain_port}"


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
