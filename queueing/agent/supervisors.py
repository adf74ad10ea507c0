"""The agent's supervisor processes. Each serves one pod after another, since it is slow to start."""

import asyncio
import marshal
import os
import socket
import subprocess
from contextlib import suppress

from queueing.agent import supervisor
from queueing.agent.launch import Launch
from queueing.execution import bare_python
from queueing.execution.process_tree import now

_IDLE_SECONDS, _QUIET_SECONDS = 5, 0.2
"""How long after the latest start or end the spare supervisors are dismissed, and a missing one is started."""
_SEND_SECONDS = 5


class Supervisor:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_SEND_SECONDS)
        with theirs:
            # Its own session spares it the agent's Ctrl-C. It gets no variables, so that it never has the token.
            self._process = bare_python.start(
                supervisor.__name__,
                [str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env={"LC_ALL": "C.UTF-8"}
                | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def take(self, launch: Launch, control: int) -> None:
        body = marshal.dumps(tuple(launch))
        message = len(body).to_bytes(8) + body
        # One call usually sends it all, and so wakes the supervisor only once.
        if rest := message[socket.send_fds(self._socket, [message], [control]) :]:
            self._socket.sendall(rest)

    def dismiss(self) -> None:
        """It ends as soon as it has no pod."""
        self._socket.close()


class Supervisors:
    """One is always kept waiting, so that a pod on an idle machine starts at once."""

    def __init__(self) -> None:
        self._idle = [Supervisor()]
        self._dismissed: list[Supervisor] = []
        self._timer: asyncio.TimerHandle | None = None
        self._used_at = 0.0

    def assign(self, launch: Launch, control: int) -> Supervisor:
        chosen = self._idle.pop() if self._idle else Supervisor()
        self._tidy_soon()
        try:
            chosen.take(launch, control)
        except OSError:
            self.dismiss(chosen)
            raise
        return chosen

    def take_back(self, finished: Supervisor) -> None:
        self._idle.append(finished)
        self._tidy_soon()

    def dismiss(self, unwanted: Supervisor) -> None:
        unwanted.dismiss()
        self._dismissed.append(unwanted)
        self._tidy_soon()

    def _tidy_soon(self) -> None:
        self._used_at = now()
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._tidy)

    def _tidy(self) -> None:
        if now() - self._used_at < (_IDLE_SECONDS if self._idle else _QUIET_SECONDS):
            self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._tidy)
            return
        self._timer = None
        self._dismissed = [each for each in self._dismissed if each.is_alive]
        while len(self._idle) > 1:
            self.dismiss(self._idle.pop(0))
        if not self._idle:
            with suppress(OSError):  # The next pod tries again.
                self._idle.append(Supervisor())
