"""One run of the command, as the runner sees it through its guard."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from queueing.execution import guard
from queueing.execution.reporter import Reporter
from queueing.execution.terminal import Terminal


class Command:
    def __init__(
        self, arguments: Sequence[str], environment: Mapping[str, str], deadline: float, reporter: Reporter
    ) -> None:
        self._reporter = reporter
        self.group: int | None = None
        self.status: int | None = None
        """Of its first process. Negative for a signal."""
        self.errno: int | None = None
        """Why it could not be started."""
        self.was_killed = False
        """By the guard, at its deadline."""
        self.is_gone = False
        """With all that it started."""
        self.wants_terminal = False
        self.terminal = Terminal()
        self._deadline, self._unread, self._news = deadline, b"", asyncio.Event()
        guard.adopt_orphans()
        # A shell may have left us children, such as the `tee` of a redirection.
        self._bystanders = set(guard.descendants())
        words = b"\0".join(map(os.fsencode, arguments))
        self._socket, theirs = socket.socketpair()
        with theirs, open(guard.__file__, "rb") as script:
            theirs.set_inheritable(True)
            os.set_inheritable(script.fileno(), True)
            os.set_inheritable(reporter.pipe, True)
            # The paths of the script and of a virtual environment would match a kill by our name.
            python = [os.path.realpath(sys.executable), "-I", "-S", f"/dev/fd/{script.fileno()}"]
            # In a group of its own, so that it outlives a kill of ours. Files that the shell passed stay open.
            self._guard = subprocess.Popen(
                [*python, str(theirs.fileno()), str(reporter.pipe), repr(deadline), str(len(words))],
                env=environment,
                close_fds=False,
                process_group=0,
            )
        self._send(words)

    def __enter__(self) -> Self:
        asyncio.get_running_loop().add_reader(self._socket, self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        """Returns only when the command is gone, so that nothing is released under it."""
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        if self._guard.wait() != 0:
            self._kill_orphans()
            self._reporter.write("gone")
        self.terminal.take_back()

    def _kill_orphans(self) -> None:
        """The guard has died, so its children are ours, and theirs become ours as they die."""
        if self.group is not None:
            with suppress(OSError):
                os.killpg(self.group, signal.SIGKILL)
        while orphans := guard.children().keys() - self._bystanders:
            for pid in orphans:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)

    def kill_at(self, deadline: float) -> None:
        if deadline != self._deadline:
            self._deadline = deadline
            self._order("deadline", deadline)

    def terminate(self) -> None:
        self._order("terminate", 0)

    def suspend_with_runner(self, deadline: float) -> None:
        """Ctrl-Z. Returns when the shell has continued the runner. The command is killed if that is past `deadline`."""
        self.terminal.take_back()
        self.kill_at(min(deadline, self._deadline))
        self._order("suspend", 0)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._order("resume", 0)

    async def wait(self, seconds: float) -> None:
        """For news, or for that long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()
        self._news.clear()
        if self.wants_terminal and self.group is not None and self.terminal.lend(self.group):
            self.wants_terminal = False
            self._order("resume", 0)

    def _order(self, order: str, value: float) -> None:
        self._send(f"{order} {value!r}\n".encode())

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # The guard has ended, as `_hear` is about to learn.
            self._socket.sendall(message)

    def _hear(self) -> None:
        heard = b""
        with suppress(OSError):
            heard = self._socket.recv(4096)
        self.is_gone = not heard
        *lines, self._unread = (self._unread + heard).split(b"\n")
        for news, value in map(bytes.split, lines):
            match news, int(value):
                case b"started", pid:
                    self.group = pid
                case b"failed", errno:
                    self.errno = errno
                case b"expired", _:
                    self.was_killed = True
                case b"exited", status:
                    self.status = status
                case b"stopped", signal.SIGTTIN | signal.SIGTTOU:
                    self.wants_terminal = True
                case b"stopped", signal.SIGTSTP if self.terminal.is_lent:
                    os.killpg(0, signal.SIGTSTP)  # As the terminal would have, had we kept it.
        self._news.set()
