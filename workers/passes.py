"""A worker's passes take turns: two at once would share one core, and each hold its domain twice as long."""

import threading
import time

from queueing.service import admitting
from queueing.service.context import Service

_QUIET_SECONDS = 0.5


class Passes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._turn = threading.Lock()
        self._last_task_ended = 0.0

    def for_task(self, domain: str) -> None:
        try:
            with self._turn:
                self._admit(domain)
        finally:
            self._last_task_ended = time.monotonic()

    def for_sweep(self, domain: str) -> None:
        """While tasks are flowing, Redis works, and the domain need only be put among them."""
        if self._turn.locked() or time.monotonic() - self._last_task_ended < _QUIET_SECONDS:
            self._service.nudges.domains([domain])
            return
        with self._turn:
            self._admit(domain)

    def _admit(self, domain: str) -> None:
        if admitting.admit(self._service, domain):
            # To the back of the queue, so that a flooded domain takes turns with the quiet ones.
            self._service.nudges.domains([domain])
