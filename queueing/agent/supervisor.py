"""The supervisor process: it runs one pod at a time, whether or not its agent lives.

It receives a launch and the pod's control FIFO on its socket. The FIFO brings lines `TERMINATE_AT KILL_AT GRACE`, of
which the latest counts. It writes the pod's result only when no process of the pod is left, and then closes the FIFO.
`bare_python` starts it, so it imports only the standard library.
"""

import marshal
import os
import signal
import socket
import sys
from contextlib import suppress
from math import inf
from typing import Any

from queueing.agent.cgroups import Parents, PodGroup, remove_spare
from queueing.agent.launch import CANNOT_EXECUTE, Launch, StartFailed, start
from queueing.agent.pod_folder import OutputWriter, PodFolder, Start
from queueing.execution.process_tree import ProcessTree, adopt_orphans, now, wait_readable, wake_on_signals

_READ_BYTES, _BYTES_A_SECOND = 2**16, 32 * 2**20
"""A command that prints faster waits for its pipe, so that it takes little of the machine beyond its own share."""
_LINGER_SECONDS, _LEFTOVERS_GRACE_SECONDS = 1, 5
"""What a command leaves behind, such as a `tee`, gets this long to end by itself, and this long after SIGTERM."""
_RESCAN_SECONDS = 0.5


class Supervision:
    """One pod, from its start until its last process is gone."""

    def __init__(self, launch: Launch, control: int, woken: int, signals: set[int]) -> None:
        self._launch, self._control, self._woken, self._signals = launch, control, woken, signals
        self._folder = PodFolder(launch.folder)
        self._output = OutputWriter(self._folder)
        self._unread = b""
        self._terminate_at = self._kill_at = self._grace = 0.0
        self._was_stopped = self._was_shut_down = False

    def run(self) -> None:
        self._read_deadlines()
        if self._is_due_to_stop():
            return
        times, started_at = os.times(), now()
        self._folder.mark_started(Start(started_at, os.getpid(), times.children_user + times.children_system))
        parents = self._launch.cgroups
        group = PodGroup(Parents(*parents), os.path.basename(self._folder.path)) if parents else None
        try:
            tree = self._run_command(group)
            assert tree.status is not None
            result = self._result(tree.status, group) | {"reading": self._last_reading(tree, group, started_at)}
        except StartFailed as error:
            result = {"ending": "StartFailed", "exitCode": error.exit_code, "message": f"could not start ({error})"}
        self._output.close()
        self._folder.write_result(result | {"outputBytes": self._output.size, "endedAt": now()})
        if group is not None:
            group.set_aside()

    def _run_command(self, group: PodGroup | None) -> ProcessTree:
        """The writing end stays open here too, so that the end of the output wakes nobody."""
        pipe, theirs = os.pipe()
        try:
            try:
                if group is not None:
                    group.create(self._launch.millicores, self._launch.memory)
                tree = ProcessTree(start(self._launch, group, theirs))
            except OSError as error:
                raise StartFailed(CANNOT_EXECUTE, f"its process cannot be made: {error}") from None
            os.set_blocking(pipe, False)
            self._watch(tree, pipe)
            # A pipe holds 1 MiB at most. The bound is for a process outside the pod that was handed the pipe.
            for _ in range(2**20 // _READ_BYTES + 1):
                if not self._copy(pipe):
                    break
        finally:
            os.close(pipe)
            os.close(theirs)
        return tree

    def _last_reading(self, tree: ProcessTree, group: PodGroup | None, started_at: float) -> dict[str, Any]:
        """Returns the fields of a `measuring.totals.Reading`."""
        return {
            "seconds": now() - started_at,
            "cpu_seconds": max(tree.cpu_seconds, (group and group.cpu_seconds()) or 0),
            "group_memory": group.memory() if group and self._launch.memory else None,
            "largest_process": tree.largest_bytes,
        }

    def _watch(self, tree: ProcessTree, pipe: int) -> None:
        terminate_at = kill_at = inf
        read_at = 0.0
        while self._reap(tree):
            time = now()
            if kill_at == inf and tree.status is not None:
                terminate_at = time + _LINGER_SECONDS
                kill_at = terminate_at + min(self._grace, _LEFTOVERS_GRACE_SECONDS)
            elif kill_at == inf and self._is_due_to_stop():
                self._was_stopped, terminate_at, kill_at = True, time, time + self._grace
            if time >= (deadline := min(kill_at, self._kill_at)):
                if terminate_at == time:
                    tree.terminate()
                tree.kill()
                deadline = time + 0.05
            elif time >= terminate_at:
                tree.terminate()
                terminate_at = time + _RESCAN_SECONDS  # Orphans become our children without a signal.
            next_at = min(
                deadline, terminate_at if kill_at < inf else self._terminate_at, read_at if read_at > time else inf
            )
            files = [self._woken, self._control, *([pipe] if read_at <= time else [])]
            # The wait is short, because poll does not count the time that the machine is suspended.
            readable = wait_readable(files, min(max(next_at - time, 0.001), 1))
            if self._woken in readable:
                os.read(self._woken, 4096)
            if self._control in readable:
                self._read_deadlines()
            if pipe in readable:
                read_at = max(read_at, time - 0.1) + self._copy(pipe) / _BYTES_A_SECOND

    def _reap(self, tree: ProcessTree) -> bool:
        """At a shutdown the command gets SIGTERM when we do, and may exit with 0 before we have sent it any."""
        was_running, is_left = tree.status is None, tree.reap()
        self._was_shut_down |= was_running and signal.SIGTERM in self._signals
        return is_left

    def _is_due_to_stop(self) -> bool:
        """A supervisor gets SIGTERM when its machine shuts down. The pod then counts as stopped, and runs again."""
        return now() >= min(self._terminate_at, self._kill_at) or signal.SIGTERM in self._signals

    def _copy(self, pipe: int) -> int:
        with suppress(BlockingIOError):
            if data := os.read(pipe, _READ_BYTES):
                self._output.write(data)
            return len(data)
        return 0

    def _read_deadlines(self) -> None:
        with suppress(BlockingIOError):
            *lines, self._unread = (self._unread + os.read(self._control, 2**16)).split(b"\n")
            if lines:
                self._terminate_at, self._kill_at, self._grace = map(float, lines[-1].split())

    def _result(self, status: int, group: PodGroup | None) -> dict[str, Any]:
        result: dict[str, Any] = {"ending": "Exited", "exitCode": status if status >= 0 else 128 - status}
        if self._was_shut_down or (status and signal.SIGTERM in self._signals):
            return result | {"ending": "Stopped", "message": "was stopped by its machine"}
        if self._was_stopped:
            return result | {"ending": "Stopped"}
        if status and group is not None and group.ran_out_of_memory():
            return result | {"ending": "OOMKilled", "message": out_of_memory_message(self._launch.memory)}
        if status < 0:
            result["message"] = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return result


def out_of_memory_message(requested: int) -> str:
    """Version 2 of cgroups also counts a kill in a pod without a limit."""
    amount = f"{requested / 2**20:,.0f} MiB" if requested else "none, and the machine had no more"
    return f"ran out of memory (it requested {amount}) and was killed"


def main() -> None:
    """Ends when the agent has closed the socket and no pod is left."""
    signals: set[int] = set()
    # The agent may have been started with some ignored, which the command must not inherit.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, lambda *_: None)
    woken = wake_on_signals(signals.add)
    adopt_orphans()
    parents = None
    with socket.socket(fileno=int(sys.argv[1])) as agent:
        agent.set_inheritable(False)
        while signal.SIGTERM not in signals:
            if agent.fileno() not in wait_readable([agent.fileno(), woken]):
                os.read(woken, 4096)
                continue
            header, files, _, _ = socket.recv_fds(agent, 8, 1)
            if not files:
                break
            os.set_inheritable(control := files[0], False)
            if len(message := agent.recv(size := int.from_bytes(header), socket.MSG_WAITALL)) < size:
                break
            launch = Launch(*marshal.loads(message))
            Supervision(launch, control, woken, signals).run()
            os.close(control)
            parents = launch.cgroups
    if parents:
        remove_spare(Parents(*parents))
