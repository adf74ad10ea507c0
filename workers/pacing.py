"""A worker's passes take turns: two at once would share one core, and each hold its domain twice as long."""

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
_CROWD = 4
"""A pass that finds this many wake-ups is one of a stream."""
_BRISK_SECONDS = 0.02
"""A small pass that takes longer is short of CPU."""
_REST, _LONGEST_REST_SECONDS = 20, 0.6


class Passes:
    def __init__(self, service: Service, nudger: Nudger) -> None:
        self._service = service
        self._nudger = nudger
        self._turn = threading.Lock()
        self._last_task_ended = 0.0
        self._share = 0.0
        """Of its time, as that task ended."""

    def for_task(self, domain: str, task: str) -> None:
        with self._turn:
            began = time.monotonic()
            share = self._share * _fading(began - self._last_task_ended)
            try:
                self._run_task(domain, task, may_rest=share >= _BUSY_SHARE)
            finally:
                self._last_task_ended = time.monotonic()
                self._share = 1 - (1 - share) * _fading(self._last_task_ended - began)

    def for_sweep(self, domain: str, waited: float) -> None:
        """While tasks are flowing, Redis works, and at first the domain need only be put among them."""
        is_flowing = self._turn.locked() or time.monotonic() - self._last_task_ended < _QUIET_SECONDS
        if is_flowing and waited < _LATE_SECONDS:
            self._nudger.groups([domain])
            return
        # Far down a long list, a task or another worker's sweep has mostly come first.
        if not admission.is_woken(self._service, domain):
            return
        with self._turn:
            self._admit(domain)
        self._nudger.doubt(domain)

    def _run_task(self, domain: str, task: str, may_rest: bool) -> None:
        began = time.monotonic()
        result = admission.run(self._service, domain)
        overtime = time.monotonic() - began - _BRISK_SECONDS
        if may_rest and result.wakeups >= _CROWD and overtime > 0 and not result.cut_short:
            # Much of a small pass's cost is fixed, and on a busy machine the API needs that time. So let work gather.
            self._nudger.again(domain, task, min(_REST * overtime, _LONGEST_REST_SECONDS))
            return
        # Nudges were held back while the mark stood, so look again once it is gone.
        self._nudger.unmark(domain, task)
        if not result.had_domain:
            self._admit(domain)
        elif admission.is_woken(self._service, domain):
            self._nudger.groups([domain])

    def _admit(self, domain: str) -> None:
        if admission.admit(self._service, domain):
            # To the back of the queue, so that a flooded domain takes turns with the quiet ones.
            self._nudger.groups([domain])


def _fading(seconds: float) -> float:
    return math.exp(-seconds / _MEMORY_SECONDS)
