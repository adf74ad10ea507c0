"""Signals and collects all the processes of one command, also those that leave its process group.

The parent of the command must have called `adopt_orphans`, and have no other children. This module imports only the
standard library, so that the processes which use it start quickly.
"""

import ctypes
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
if _prctl is not None:
    _prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def now() -> float:
    """This repeats `queueing.client.lease.now`, whose package is slow to import."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()


def _set(option: int, value: int) -> None:
    if _prctl is not None:
        _prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    """Makes this process the parent of orphaned descendants, such as torchrun's workers, which leave the group."""
    _set(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    """A change of user undoes this."""
    _set(_PR_SET_PDEATHSIG, signal.SIGKILL)


def wake_on_signals(handler: Callable[[int], None] = lambda _: None) -> int:
    """Keeps the usual signals from ending this process. Returns a pipe that is readable after one, or after SIGCHLD."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    # The signals get a handler instead of SIG_IGN, which the command would inherit.
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: handler(number))
    return woken


def wait_readable(files: Iterable[int], seconds: float | None = None) -> list[int]:
    """Returns those that have data or have ended. Unlike `select`, it takes descriptors above 1023."""
    poll = select.poll()
    for file in files:
        poll.register(file, select.POLLIN)
    return [file for file, _ in poll.poll(None if seconds is None else seconds * 1000)]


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


class ProcessTree:
    def __init__(self, leader: int, on_stop: Callable[[int], None] = lambda _: None) -> None:
        """`leader` leads a process group of its own. `on_stop` gets the number of a signal that has stopped it."""
        self.status: int | None = None
        """The leader's exit status, or the negated number of the signal that ended it."""
        self.cpu_seconds, self.largest_bytes = 0.0, 0
        """Of the processes that have ended: their CPU time, and on Linux the most memory that any one had."""
        self._group, self._on_stop = leader, on_stop
        self._group_lives = True
        self._terminated: set[int] = set()

    def reap(self) -> bool:
        """Collects the children that have ended or stopped. Returns False when no process of the command is left."""
        has_children = True
        try:
            while (found := os.wait4(-1, os.WNOHANG | os.WUNTRACED))[0]:
                if not os.WIFSTOPPED(found[1]):
                    self.cpu_seconds += found[2].ru_utime + found[2].ru_stime
                    self.largest_bytes = max(self.largest_bytes, found[2].ru_maxrss * 1024)
                if found[0] == self._group and os.WIFSTOPPED(found[1]):
                    self._on_stop(os.WSTOPSIG(found[1]))
                elif found[0] == self._group and self.status is None:
                    self.status = os.waitstatus_to_exitcode(found[1])
        except ChildProcessError:
            has_children = False
        # Once the group is empty, its number may be reused by an unrelated process.
        self._group_lives = self._group_lives and send(-self._group, 0)
        return has_children or self._group_lives

    def terminate(self) -> None:
        """Sends each target SIGTERM only once, because many programs skip their clean-up on a second one."""
        for target in set(self._targets()) - self._terminated:
            self._terminated.add(target)
            send(target, signal.SIGTERM)
            send(target, signal.SIGCONT)

    def kill(self) -> None:
        """Repeat it until `reap` finds nothing left, since each death may bring new orphans."""
        for target in self._targets():
            send(target, signal.SIGKILL)

    def suspend(self, deadline: float) -> None:
        if self._group_lives:
            send(-self._group, signal.SIGSTOP)
        stopped: set[int] = set()
        # Repeat, because a process may fork between the listing and the signal. Stop at the deadline, because one that
        # we may not signal could fork forever.
        while now() < deadline and (running := [pid for pid in descendants() if pid not in stopped]):
            stopped.update(running)
            for pid in running:
                send(pid, signal.SIGSTOP)

    def resume(self) -> None:
        # Children resume first, so that no parent sees one stopped.
        for pid in reversed(descendants()):
            send(pid, signal.SIGCONT)
        if self._group_lives:
            send(-self._group, signal.SIGCONT)

    def _targets(self) -> list[int]:
        """Returns the command's process group, negated as for kill(2), and each of our children outside it."""
        outside = [pid for pid, group in children().items() if group != self._group]
        return [-self._group, *outside] if self._group_lives else outside


def send(target: int, number: int) -> bool:
    """Sends a signal, and returns whether the target exists."""
    try:
        os.kill(target, number)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
