"""Starts, stops and awaits the create and destroy commands of one machine, whichever provisioner process began them.

The machine's folder has one lock, so no two of its commands run at once.
"""

import asyncio
import fcntl
import os
import re
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from queueing.execution import bare_python
from queueing.execution.process_tree import now, send
from queueing.model.tokens import PREFIX
from queueing.provisioner import wrapper

NEVER_STARTED, INTERRUPTED = "was never started", "was interrupted"
_TICK_SECONDS = 0.05
_LAST_LINES, _LAST_CHARACTERS = 3, 600
_TOKEN = re.compile(rf"{PREFIX}[\w-]+")


class Script:
    def __init__(self, folder: Path, action: str) -> None:
        self._folder, self._stem = folder, folder / action
        self._log, self._result, self._stop = (folder / f"{action}.{each}" for each in ("log", "result", "stop"))
        self._wrapper: subprocess.Popen[bytes] | None = None

    async def start(self, command: str, variables: Mapping[str, str], seconds: float) -> None:
        """Waits for any earlier command of the machine. This one is stopped after `seconds`."""
        async with self._locked() as lock:
            self._result.unlink(missing_ok=True)
            self._log.unlink(missing_ok=True)
            # The output goes to a file, since a pipe would stay open for as long as a background process lives.
            with self._log.open("ab") as log:
                self._wrapper = bare_python.start(
                    wrapper.__name__,
                    [str(self._stem), str(now() + seconds), command],
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock],
                    start_new_session=True,
                )

    def stop(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._stop.touch()

    async def result(self) -> str:
        """Waits until the command has ended, and returns how, in words."""
        async with self._locked():
            if self._result.exists():
                return self._result.read_text() or INTERRUPTED
            return INTERRUPTED if self._log.exists() else NEVER_STARTED

    def last_words(self) -> str:
        """Returns the end of the output as one line. Tokens are masked, since the workload's owner gets to see it."""
        try:
            with self._log.open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 8192))
                text = _TOKEN.sub("***", log.read(8192).decode(errors="replace"))
        except FileNotFoundError:
            return ""
        lines = ["".join(each if each.isprintable() else " " for each in line).strip() for line in text.splitlines()]
        return " | ".join([line for line in lines if line][-_LAST_LINES:])[-_LAST_CHARACTERS:]

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[int]:
        """Yields the lock once no process of this command is left, other than what a success left on purpose."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            while not try_lock(lock.fileno()) or (self._wrapper and self._wrapper.poll() is None):
                await asyncio.sleep(_TICK_SECONDS)
            # Without a result, the wrapper was killed, and the command may have outlived it.
            while self._log.exists() and not self._result.exists() and self._kill_leftovers():
                await asyncio.sleep(_TICK_SECONDS)
            yield lock.fileno()

    def _kill_leftovers(self) -> bool:
        mark, found = os.fsencode(f"{wrapper.MARK}={self._stem}"), False
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (path / "environ").read_bytes().split(b"\0"):
                    # Its group includes the children that lack the mark, as under `env -i`.
                    found |= send(-os.getpgid(int(path.name)), signal.SIGKILL)
        return found


def try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
