"""Repeats calls through an outage of either side, and logs each cause once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from queueing.client.calls import is_transient
from queueing.client.long_running import backoff_seconds
from queueing.model.errors import QueueingError

log = logging.getLogger(__name__)

T = TypeVar("T")
_LONGEST_PAUSE_SECONDS, _QUIET_SECONDS = 5, 60


def pause_after(failures: int) -> float:
    return backoff_seconds(failures, 0.1, _LONGEST_PAUSE_SECONDS)


class Outages:
    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def note(self, error: QueueingError) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(error.detail, -_QUIET_SECONDS) >= _QUIET_SECONDS:
            self._logged_at = {cause: at for cause, at in self._logged_at.items() if now - at < _QUIET_SECONDS}
            self._logged_at[error.detail] = now
            log.warning("%s. The bridge keeps trying.", error.detail.rstrip("."))

    async def at_start(self, call: Callable[[], Awaitable[T]]) -> T:
        """Waits out an outage. A refusal is a mistake in the set-up, and is raised."""
        for failures in count():
            try:
                return await call()
            except QueueingError as error:
                if not is_transient(error) or "is not trusted" in error.detail:
                    raise
                self.note(error)
                await asyncio.sleep(pause_after(failures))
        raise AssertionError("The loop has no end")

    async def for_ever(self, step: Callable[[], Awaitable[object]]) -> None:
        """Holds on through refusals too, since there are Jobs to stop once they are mended."""
        failures, failed_at = 0, 0.0
        while True:
            try:
                await step()
            except QueueingError as error:
                self.note(error)
                failures = failures + 1 if time.monotonic() - failed_at < 2 * _LONGEST_PAUSE_SECONDS else 0
                failed_at = time.monotonic()
                await asyncio.sleep(pause_after(failures))
