"""The guard process: it starts the command, and kills it and its descendants at the deadline or if the runner dies.

As a separate process, it works even when the runner is killed or frozen. It exits only when no process of the command
is left. It runs as a script and imports only the standard library, so that it starts quickly.

    python /dev/fd/SCRIPT SOCKET REPORTER DEADLINE SIZE

Its arguments name neither this package nor the command, so a kill by either name spares it. It reads SIZE bytes, which
are the command's words with NULs between them, and then `deadline TIME`, `suspend 0`, `resume 0` and `terminate 0`. It
writes `started PID` or `failed ERRNO`, `stopped SIGNAL`, `expired 0` if the deadline caught the command itself, and
`exited STATUS`. To the REPORTER's pipe it writes `running` and `gone`.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from math import inf

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def _now() -> float:
    # This repeats `queueing.client.lease.now`, which this script cannot import.
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    """Makes this process the parent of orphaned descendants, such as torchrun's workers, which leave the group."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _process_tree() -> dict[int, dict[int, int]]:
    """Maps each parent to its children and their process groups. It is empty except on Linux."""
    tree: dict[int, dict[int, int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as stat:
            parent, group = map(int, stat.read().rpartition(b")")[2].split()[1:3])
            tree.setdefault(parent, {})[int(pid)] = group
    return tree


def children() -> dict[int, int]:
    """Maps each child of this process to its process group."""
    return _process_tree().get(os.getpid(), {})


def descendants() -> list[int]:
    """Returns the descendants of this process, parents before their children."""
    tree, found = _process_tree(), [os.getpid()]
    for pid in found:
        found.extend(tree.pop(pid, ()))
    return found[1:]


class Guard:
    def __init__(self, runner: int, deadline: float) -> None:
        self._runner, self._deadline = runner, deadline
        self._unread = b""
        self._group = 0
        self._command_runs = self._group_lives = self._runner_lives = True
        self._terminated: set[int] = set()

    def watch(self, size: int) -> None:
        words = b""
        while len(words) < size:
            if not (received := os.read(self._runner, size - len(words))):
                return
            words += received
        command = words.split(b"\0")
        os.set_inheritable(self._runner, False)
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        # The signals get a handler instead of SIG_IGN, which the command would inherit.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        adopt_orphans()
        if _now() >= self._deadline:
            self._notify("expired", 0)
            return
        try:
            process = subprocess.Popen(
                command, process_group=0, close_fds=False, preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            )
        except OSError as error:
            self._notify("failed", error.errno or 0)
            return
        self._group = process.pid
        self._notify("started", process.pid)
        while self._reap():
            if (left := self._deadline - _now()) <= 0:
                self._kill()
            # The wait is short, because select does not count the time that the machine is suspended.
            timeout = min(left, 0.5) if left > 0 else 0.05
            readable = select.select([woken, self._runner] if self._runner_lives else [woken], [], [], timeout)[0]
            if woken in readable:
                os.read(woken, 4096)
            if self._runner in readable:
                self._receive()

    def _receive(self) -> None:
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
                self._suspend()
            elif instruction == b"resume":
                self._resume()
            elif instruction == b"terminate":
                self._terminate()

    def _suspend(self) -> None:
        if self._group_lives:
            _send(-self._group, signal.SIGSTOP)
        stopped: set[int] = set()
        # Repeat, because a process may fork between the listing and the signal. Stop at the deadline, because one that
        # we may not signal could fork forever.
        while _now() < self._deadline and (running := [pid for pid in descendants() if pid not in stopped]):
            stopped.update(running)
            for pid in running:
                _send(pid, signal.SIGSTOP)

    def _resume(self) -> None:
        # Children resume first, so that no parent sees one stopped.
        for pid in reversed(descendants()):
            _send(pid, signal.SIGCONT)
        if self._group_lives:
            _send(-self._group, signal.SIGCONT)

    def _terminate(self) -> None:
        """Sends each target SIGTERM only once, because many programs skip their clean-up on a second one."""
        for target in set(self._targets()) - self._terminated:
            self._terminated.add(target)
            _send(target, signal.SIGTERM)
            _send(target, signal.SIGCONT)

    def _kill(self) -> None:
        if self._command_runs:
            self._notify("expired", 0)
        self._command_runs, self._deadline = False, -inf
        for target in self._targets():
            _send(target, signal.SIGKILL)

    def _targets(self) -> list[int]:
        """Returns the command's process group, negated as for kill(2), and each of our children outside it."""
        outside = [pid for pid, group in children().items() if group != self._group]
        return [-self._group, *outside] if self._group_lives else outside

    def _reap(self) -> bool:
        """Collects the children that have ended or stopped. Returns False when no process of the command is left."""
        has_children = True
        try:
            while (found := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                if found[0] == self._group and os.WIFSTOPPED(found[1]):
                    self._notify("stopped", os.WSTOPSIG(found[1]))
                elif found[0] == self._group:
                    self._command_runs = False
                    self._notify("exited", os.waitstatus_to_exitcode(found[1]))
        except ChildProcessError:
            has_children = False
        # Once the group is empty, its number may be reused by an unrelated process.
        self._group_lives = self._group_lives and _send(-self._group, 0)
        return has_children or self._group_lives

    def _notify(self, message: str, value: int) -> None:
        with suppress(OSError):
            os.write(self._runner, f"{message} {value}\n".encode())


def _send(target: int, number: int) -> bool:
    """Sends a signal, and returns whether the target exists."""
    try:
        os.kill(target, number)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


if __name__ == "__main__":
    os.close(int(os.path.basename(sys.argv[0])))
    reporter = int(sys.argv[2])
    os.set_inheritable(reporter, False)
    with suppress(OSError):
        os.write(reporter, b"running\n")
    Guard(int(sys.argv[1]), float(sys.argv[3])).watch(int(sys.argv[4]))
    with suppress(OSError):
        os.write(reporter, b"gone\n")
