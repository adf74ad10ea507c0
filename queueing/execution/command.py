"""The runner's handle on one run of the user's command. It starts the guard process and exchanges messages with it."""

import asyncio
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from queueing.execution import bare_python, guard, process_tree
from queueing.execution.reporter import Reporter
from queueing.execution.terminal import Terminal


class Command:
    def __init__(
        self, arguments: Sequence[str], environment: Mapping[str, str], deadline: float, reporter: Reporter
    ) -> None:
        self._reporter = reporter
        self.group: int | None = None
        self.status: int | None = None
        """The exit status of the command's first process, or the negated number of the signal that ended it."""
        self.errno: int | None = None
        """The error that kept the command from starting."""
        self.was_killed = False
        """True if the guard killed the command at its deadline."""
        self.is_gone = False
        """True once the command and all its descendants have ended."""
        self.wants_terminal = False
        self.terminal = Terminal()
        self._deadline, self._unread, self._message_arrived = deadline, b"", asyncio.Event()
        process_tree.adopt_orphans()
        # A shell may have left this process children, such as the `tee` of a redirection. They must not be killed.
        self._inherited_children = set(process_tree.descendants())
        words = b"\0".join(map(os.fsencode, arguments))
        self._socket, theirs = socket.socketpair()
        with theirs:
            theirs.set_inheritable(True)
            os.set_inheritable(reporter.pipe, True)
            # The guard has its own process group, so that it survives a kill of ours. The shell's files stay open.
            self._guard = bare_python.start(
                guard.__name__,
                [str(theirs.fileno()), str(reporter.pipe), repr(deadline), str(len(words))],
                env=environment,
                close_fds=False,
                process_group=0,
            )
        self._send(words)

    def __enter__(self) -> Self:
        asyncio.get_running_loop().add_reader(self._socket, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        """Waits until the command is gone, so that its quota is never released while it runs."""
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        if self._guard.wait() != 0:
            self._kill_orphans()
            self._reporter.write("gone")
        self.terminal.take_back()

    def _kill_orphans(self) -> None:
        """Kills what a dead guard left. Its children are now ours, and so are theirs once they die."""
        if self.group is not None:
            with suppress(OSError):
                os.killpg(self.group, signal.SIGKILL)
        while orphans := process_tree.children().keys() - self._inherited_children:
            for pid in orphans:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)

    def kill_at(self, deadline: float) -> None:
        if deadline != self._deadline:
            self._deadline = deadline
            self._instruct("deadline", deadline)

    def terminate(self) -> None:
        self._instruct("terminate", 0)

    def suspend_with_runner(self, deadline: float) -> None:
        """Handles Ctrl-Z, and returns when the shell continues the runner.

        The guard kills the command at `deadline`.
        """
        self.terminal.take_back()
        self.kill_at(min(deadline, self._deadline))
        self._instruct("suspend", 0)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._instruct("resume", 0)

    async def wait(self, seconds: float) -> None:
        """Waits for a message from the guard, for at most `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._message_arrived.wait()
        self._message_arrived.clear()
        if self.wants_terminal and self.group is not None and self.terminal.lend(self.group):
            self.wants_terminal = False
            self._instruct("resume", 0)

    def _instruct(self, instruction: str, value: float) -> None:
        self._send(f"{instruction} {value!r}\n".encode())

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # The guard has ended, which `_receive` will notice.
            self._socket.sendall(message)

    def _receive(self) -> None:
        received = b""
        with suppress(OSError):
            received = self._socket.recv(4096)
        self.is_gone = not received
        *lines, self._unread = (self._unread + received).split(b"\n")
        for message, value in map(bytes.split, lines):
            match message, int(value):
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
                    os.killpg(0, signal.SIGTSTP)  # The terminal would have sent this, had we not lent it.
        self._message_arrived.set()
