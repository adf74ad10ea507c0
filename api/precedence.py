"""Lets a backlog of changes go before new submissions, when the process cannot keep up with both.

Otherwise work that has ended keeps its quota while its finish waits, and is then evicted for the new work.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_A_SUBMISSION = 0.0003
"""The longest wait for each workload, so that no stream of changes can stop submissions."""
_CHECK_SECONDS, _LONGEST_GAP_SECONDS = 0.002, 0.25


class Precedence:
    def __init__(self) -> None:
        self._running = 0
        self._until = 0.0

    @contextmanager
    def backlog(self) -> Iterator[None]:
        """Surrounds changes whose clients have more to send. It lasts half as long again, until those can arrive."""
        began = time.monotonic()
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            now = time.monotonic()
            self._until = max(self._until, now + min((now - began) / 2, _LONGEST_GAP_SECONDS))

    async def give_way(self, submissions: int) -> None:
        deadline = time.monotonic() + submissions * _SECONDS_A_SUBMISSION
        while (now := time.monotonic()) < deadline and (self._running or now < self._until):
            await asyncio.sleep(_CHECK_SECONDS)
