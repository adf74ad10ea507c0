"""Restarts children that die: at once the first time, then after ever longer pauses while they keep dying."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from queueing.local.child import Child
from queueing.local.errors import CannotRun

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 15.0
_STEADY_AFTER = 30.0


@dataclass
class _Watched:
    child: Child
    started_at: float
    next_pause: float = 0.0
    restart_at: float | None = None


class Supervisor:
    def __init__(self, children: Iterable[Child], report: Callable[[str], None], now: float) -> None:
        self._watched = [_Watched(child, now) for child in children]
        self._report = report

    def run_forever(self) -> None:
        self.run(threading.Event())

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(0.1):
            self.poll(time.monotonic())

    def poll(self, now: float) -> None:
        for watched in self._watched:
            try:
                pass_on_warnings(watched.child, self._report)
                self._restart_if_dead(watched, now)
            except (CannotRun, OSError) as error:
                # The cause, such as a full disk, may pass, and the other children must still be checked.
                self._report(f"Cannot look after {watched.child.name}: {error}")

    def _restart_if_dead(self, watched: _Watched, now: float) -> None:
        child = watched.child
        if child.is_running:
            child.trim_log()
            return
        if watched.restart_at is None:
            pause = 0.0 if now - watched.started_at >= _STEADY_AFTER else watched.next_pause
            watched.restart_at = now + pause
            watched.next_pause = min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            when = f"in {pause:g} s" if pause else "now"
            self._report(f"{child.name} {_how_it_ended(child)}; restarting it {when}. See {child.log}.")
        if now >= watched.restart_at:
            watched.started_at, watched.restart_at = now, None
            child.kill()  # Whatever it left behind would keep a new one from starting.
            child.launch()


def pass_on_warnings(child: Child, report: Callable[[str], None]) -> None:
    for warning in child.warnings():
        report(f"{child.name}: {warning}")


def _how_it_ended(child: Child) -> str:
    status = child.exit_status or 0
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
