"""Starts, stops and restarts one child process of `queueing up`, and keeps its log and pid file.

Each child inherits the lock on its own pid file, and so do its forks. The lock is free exactly when all of them are
gone. So a later `up` can stop what a killed one left running, and never signals an unrelated process that
has been given the same pid.
"""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from queueing.local.errors import CannotRun
from queueing.local.files import is_locked, lock_holders, open_private, try_lock
from queueing.local.waiting import eventually

_STOP_SECONDS = 20  # The API gives open requests 15 s.
_START_SECONDS = 120
_LOG_BYTES = 16 * 1024 * 1024


class Child:
    """A named child process. Subclasses launch it; the base class alone can stop one that an earlier run left."""

    _popen: type[subprocess.Popen[bytes]] = subprocess.Popen

    def __init__(self, name: str, folder: Path, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        self.name = name
        self._stop_signal = stop_signal
        self.log = folder / "logs" / f"{name}.log"
        self.pid_file = folder / "run" / f"{name}.pid"
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        for parent in (self.log.parent, self.pid_file.parent):
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)

    def launch(self) -> None:
        """Starts the process, and does not wait until it is ready."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        raise NotImplementedError

    @property
    def pid(self) -> int | None:
        """The pid of the last process that was started, in this run or an earlier one."""
        with suppress(FileNotFoundError, ValueError):
            return int(self.pid_file.read_text())
        return None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def has_processes(self) -> bool:
        """Whether it, or any fork of it, is alive, whichever run started it."""
        return is_locked(self.pid_file)

    @property
    def exit_status(self) -> int | None:
        """The exit status, which is negative if a signal ended the process."""
        return self._process.poll() if self._process else None

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def wait_ready(self) -> None:
        in_time = eventually(lambda: not self.is_running or self.is_ready(), _START_SECONDS)
        if not (in_time and self.is_running):
            what = "did not start" if in_time else f"was not ready after {_START_SECONDS} s"
            raise CannotRun(f"{self.name} {what}: {self._last_logged_error()}. See {self.log}.")

    def send(self, number: signal.Signals) -> None:
        if (pid := self.pid) and self.has_processes:
            with suppress(ProcessLookupError):
                os.killpg(pid, number)

    def ask_to_stop(self) -> None:
        self.send(self._stop_signal)
        self.send(signal.SIGCONT)

    def wait_stopped(self) -> None:
        if not eventually(self._is_gone, _STOP_SECONDS):
            self.kill()

    def stop(self) -> None:
        self.ask_to_stop()
        self.wait_stopped()

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        deadline = time.monotonic() + _STOP_SECONDS
        while not eventually(self._is_gone, 0.1) and time.monotonic() < deadline:
            # Postgres's backends leave its process group, and a busy or stopped one outlives it.
            for pid in lock_holders(self.pid_file):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def logged(self) -> str:
        """Returns what it has logged since its latest start."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def warnings(self) -> list[str]:
        """Returns what the user should see of its log, since the last call."""
        return []

    def trim_log(self) -> None:
        """Copies a large log to `.log.1` and empties it. The process appends, so it needs no signal to go on."""
        if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
            shutil.copy(self.log, self.log.with_suffix(".log.1"))
            os.truncate(self.log, 0)

    def _spawn(self, command: Sequence[str | Path], inherit: Sequence[int] = (), **options: Any) -> None:
        with open_private(self.pid_file) as pid_file, open_private(self.log) as log:
            if not eventually(lambda: try_lock(pid_file), 2):
                raise CannotRun(f"Processes of an earlier {self.name} still hold {self.pid_file}. End them first.")
            self._log_start = log.tell()
            pid_file.truncate(0)
            # A session of its own keeps the terminal's Ctrl-C away, so that `up` can stop the children in order.
            self._process = self._popen(
                command,
                stdout=log,
                stderr=log,
                start_new_session=True,
                pass_fds=(pid_file.fileno(), *inherit),
                **{"stdin": subprocess.DEVNULL, **options},
            )
            pid_file.write(b"%d\n" % self._process.pid)

    def _is_gone(self) -> bool:
        return not self.is_running and not self.has_processes

    def _last_logged_error(self) -> str:
        lines = self.logged().strip().splitlines()
        fatal = [line for line in lines if "FATAL" in line]
        return (fatal or lines or ["it said nothing"])[-1].removeprefix("error: ").rstrip(".")


class Program(Child):
    """A child that is defined by a command, an environment and a test for readiness."""

    def __init__(
        self, name: str, folder: Path, command: Sequence[str], environment: Mapping[str, str], ready: Callable[[], bool]
    ) -> None:
        super().__init__(name, folder)
        self.command = command
        self.environment = environment
        self._ready = ready

    def launch(self) -> None:
        self._spawn(self.command, env=self.environment)

    def is_ready(self) -> bool:
        return self._ready()
