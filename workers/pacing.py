"""Runs a worker's passes one at a time, and decides when a scheduling group gets its next one.

Two passes at once would share one core, and each would hold its group's lock twice as long.
"""

import math
import threading
import time

from queueing.broker import Nudger
from queueing.service.context import Service
from queueing.service.scheduling import admission

_QUIET_SECONDS = 0.5
_LATE_SECONDS = 2
"""A wake-up this old is no longer left to its task, which may be lost, or far back in the queue."""
_BUSY_SHARE, _MEMORY_SECONDS = 0.2, 2
"""A worker is busy when passes have taken this share of about the last so many seconds."""
_MANY_WAKEUPS = 4
"""A pass that finds this many wake-ups shows that the group has a steady stream of changes."""
_SMALL_PASS_SECONDS = 0.02
"""A small pass that takes longer is short of CPU."""
_DELAY_FACTOR, _LONGEST_DELAY_SECONDS = 20, 0.6


class PassRunner:
    def __init__(self, service: Service, nudger: Nudger) -> None:
        self._service = service
        self._nudger = nudger
        self._lock = threading.Lock()
        self._last_task_ended = 0.0
        self._share = 0.0
        """The share of this worker's recent time that passes had taken when the last task ended."""

    def for_task(self, group: str, task: str) -> None:
        with self._lock:
            began = time.monotonic()
            share = self._share * _decay(began - self._last_task_ended)
            try:
                self._run_task(group, task, may_delay=share >= _BUSY_SHARE)
            finally:
                self._last_task_ended = time.monotonic()
                self._share = 1 - (1 - share) * _decay(self._last_task_ended - began)

    def for_sweep(self, group: str, waited: float) -> None:
        """Handles a group that the sweep found. While tasks are arriving Redis works, so at first this only nudges."""
        is_flowing = self._lock.locked() or time.monotonic() - self._last_task_ended < _QUIET_SECONDS
        if is_flowing and waited < _LATE_SECONDS:
            self._nudger.groups([group])
            return
        # By the time that the sweep gets far down a long list, another task or worker has usually run the pass.
        if not admission.is_woken(self._service, group):
            return
        with self._lock:
            self._admit(group)
        self._nudger.republish_if_lost(group)

    def _run_task(self, group: str, task: str, may_delay: bool) -> None:
        began = time.monotonic()
        result = admission.run(self._service, group)
        overtime = time.monotonic() - began - _SMALL_PASS_SECONDS
        if may_delay and result.wakeups >= _MANY_WAKEUPS and overtime > 0 and not result.cut_short:
            # Much of a small pass's cost is fixed, and on a busy machine the API needs that time. So the next pass is
            # delayed, and handles more changes at once.
            self._nudger.publish_later(group, task, min(_DELAY_FACTOR * overtime, _LONGEST_DELAY_SECONDS))
            return
        # Nudges were dropped while the mark was set, so wake-ups are checked again once it is gone.
        self._nudger.unmark(group, task)
        if not result.had_lock:
            self._admit(group)
        elif admission.is_woken(self._service, group):
            self._nudger.groups([group])

    def _admit(self, group: str) -> None:
        if admission.admit(self._service, group):
            # The new task goes to the back of Celery's queue, so that a busy group takes turns with the quiet ones.
            self._nudger.groups([group])


def _decay(seconds: float) -> float:
    return math.exp(-seconds / _MEMORY_SECONDS)
