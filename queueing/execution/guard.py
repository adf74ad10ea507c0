"""The guard process: it starts the command, and kills it and its descendants at the deadline or if the runner dies.

As a separate process, it works even when the runner is killed or frozen. It exits only when no process of the command
is left. `bare_python` starts it, with the arguments `SOCKET REPORTER DEADLINE SIZE`.

Those do not name the command, so a kill by that name spares it. It reads SIZE bytes, which are the command's words with
NULs between them, and then `deadline TIME`, `suspend 0`, `resume 0` and `terminate 0`. It writes `started PID` or
`failed ERRNO`, `stopped SIGNAL`, `expired 0` if the deadline caught the command itself, and `exited STATUS`. To the
REPORTER's pipe it writes `running` and `gone`.
"""

import os
import subprocess
import sys
from contextlib import suppress
from math import inf

from queueing.execution.process_tree import (
    ProcessTree,
    adopt_orphans,
    die_with_parent,
    now,
    wait_readable,
    wake_on_signals,
)


class Guard:
    def __init__(self, runner: int, deadline: float) -> None:
        self._runner, self._deadline = runner, deadline
        self._unread = b""
        self._runner_lives = True

    def watch(self, size: int) -> None:
        words = b""
        while len(words) < size:
            if not (received := os.read(self._runner, size - len(words))):
                return
            words += received
        os.set_inheritable(self._runner, False)
        woken = wake_on_signals()
        adopt_orphans()
        if now() >= self._deadline:
            self._notify("expired", 0)
            return
        try:
            process = subprocess.Popen(words.split(b"\0"), process_group=0, close_fds=False, preexec_fn=die_with_parent)
        except OSError as error:
            self._notify("failed", error.errno or 0)
            return
        self._notify("started", process.pid)
        self._watch(ProcessTree(process.pid, lambda number: self._notify("stopped", number)), woken)

    def _watch(self, tree: ProcessTree, woken: int) -> None:
        has_exited = was_killed = False
        while True:
            is_alive = tree.reap()
            if tree.status is not None and not has_exited:
                has_exited = True
                self._notify("exited", tree.status)
            if not is_alive:
                return
            if (left := self._deadline - now()) <= 0:
                if not (has_exited or was_killed):
                    self._notify("expired", 0)
                was_killed, self._deadline = True, -inf
                tree.kill()
            # The wait is short, because poll does not count the time that the machine is suspended.
            timeout = min(left, 0.5) if left > 0 else 0.05
            readable = wait_readable([woken, self._runner] if self._runner_lives else [woken], timeout)
            if woken in readable:
                os.read(woken, 4096)
            if self._runner in readable:
                self._receive(tree)

    def _receive(self, tree: ProcessTree) -> None:
        received = b""
        with suppress(OSError):
            received = os.read(self._runner, 4096)
        if not received:
            self._runner_lives, self._deadline = False, -inf
        *lines, self._unread = (self._unread + received).split(b"\n")
        for instruction, value in map(bytes.split, lines):
            if instruction == b"deadline" and self._deadline > -inf:
                self._deadline = float(value)
            elif instruction == b"suspend":
                tree.suspend(self._deadline)
            elif instruction == b"resume":
                tree.resume()
            elif instruction == b"terminate":
                tree.terminate()

    def _notify(self, message: str, value: int) -> None:
        with suppress(OSError):
            os.write(self._runner, f"{message} {value}\n".encode())


def main() -> None:
    reporter = int(sys.argv[2])
    os.set_inheritable(reporter, False)
    with suppress(OSError):
        os.write(reporter, b"running\n")
    Guard(int(sys.argv[1]), float(sys.argv[3])).watch(int(sys.argv[4]))
    with suppress(OSError):
        os.write(reporter, b"gone\n")
