"""Paces the retries for a locked workload on an event loop, where waiting takes neither a thread nor a connection."""

import asyncio
import random
import time

PATIENCE_SECONDS = 5.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.004, 0.25


class Retries:
    """Most locks are held for milliseconds, so the pauses start short."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._pause = _FIRST_PAUSE_SECONDS

    async def pause(self) -> bool:
        """Sleeps until the next try. Returns false at once if the time is up."""
        if time.monotonic() >= self._deadline:
            return False
        await asyncio.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(1.5 * self._pause, _LONGEST_PAUSE_SECONDS)
        return True
