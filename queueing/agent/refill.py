"""Holds a report back, briefly, until new pods have replaced those whose ends were reported before.

Otherwise very short pods split into sets that are reported in turn, and each set costs the service a pass of its own.
"""

import asyncio
from math import inf

from queueing.client.long_running import wait_for_event
from queueing.execution.process_tree import now

_WAIT_SECONDS = 0.04
"""Counted from the last report of an end, so that a pod which ends alone is reported at once."""


class Refill:
    def __init__(self) -> None:
        self._missing, self._reported_at = 0, -inf
        self._is_full = asyncio.Event()

    @property
    def is_awaited(self) -> bool:
        return self._missing > 0 and now() < self._reported_at + _WAIT_SECONDS

    def note_ended(self, pods: int) -> None:
        if pods:
            # Those still missing may only be late, or may never come.
            self._missing, self._reported_at = pods + self._missing // 2, now()
            self._is_full.clear()

    def note_started(self, pods: int) -> None:
        self._missing = max(0, self._missing - pods)
        if not self._missing:
            self._is_full.set()

    async def wait(self) -> None:
        if self.is_awaited:
            await wait_for_event(self._is_full, self._reported_at + _WAIT_SECONDS - now())
