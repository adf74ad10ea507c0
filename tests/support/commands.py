"""Runs the `queueing` command as a user does."""

import os
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-P", "-c", "from queueing.cli.main import main; main()"]
CROWDED = [
    "bash",
    "-c",
    'ulimit -Sn 2048 && for n in {3..1100}; do eval "exec $n< /dev/null"; done && exec "$@"',
    "crowded",
]
"""It runs its arguments with so many files open that each further one has a number above 1023."""


def queueing(*arguments, environment=None, input=None, cwd="/"):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, "COLUMNS": "200", **(environment or {})},
        input=input or "",
        capture_output=True,
        text=True,
        cwd=cwd,
        timeout=180,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


@contextmanager
def spawned(*arguments, **popen):
    """The command as a process, which is awaited at the end. If it hangs it is killed, which ends any read or wait."""
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], **popen)
    limit = threading.Timer(180, process.kill)
    limit.start()
    try:
        with process:
            yield process
    finally:
        limit.cancel()


def one_line_error(result):
    assert result.returncode == 1, result
    (line,) = result.stderr.splitlines()
    return line


class Up:
    """`queueing up` in the background. `variables` is what `queueing env --server` gives a shell."""

    def __init__(self, folder, *arguments, environment=None, cwd="/"):
        self.folder = folder
        self.output = folder.with_suffix(".out")
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*COMMAND, "up", "--data-dir", folder, "--port", "0", "--workers", "1", *map(str, arguments)],
                env={**os.environ, **(environment or {})},
                stdout=output,
                stderr=output,
                cwd=cwd,
            )

    def __enter__(self):
        try:
            wait_until(lambda: "is ready" in self.output.read_text() or self.process.poll() is not None, timeout=180)
            assert self.process.poll() is None, self.output.read_text()
            lines = queueing("env", "--data-dir", self.folder, "--server").stdout.splitlines()
            self.variables = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(90)

    def run(self, *arguments):
        """Runs a command that must succeed, and has only the data folder to find the service by."""
        result = queueing(*arguments, environment={"QUEUEING_DATA_DIR": str(self.folder)})
        assert result.returncode == 0, result.stderr
        return result.stdout
