"""The provisioner's calls to the service. Each is repeated through any outage."""

import asyncio
import logging
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from queueing.client.asynchronous import AsyncClient
from queueing.client.calls import Operation, is_transient
from queueing.client.long_running import backoff_seconds
from queueing.model.errors import QueueingError

log = logging.getLogger(__name__)

T = TypeVar("T")
_LONGEST_PAUSE_SECONDS = 2


class Connection:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._has_answered = False
        self._trouble: str | None = None

    async def call(self, operation: Callable[[], Operation[T]], *expected: type[QueueingError]) -> T | None:
        """Returns None for an expected refusal.

        Any other refusal of the first call is a mistake in the set-up, and is raised. Later the provisioner holds on,
        since it has machines to destroy.
        """
        for failures in count():
            try:
                result = await self._client._perform(operation())
            except expected:
                return None
            except QueueingError as error:
                if not self._has_answered and (not is_transient(error) or "is not trusted" in error.detail):
                    raise
                if error.detail != self._trouble:
                    log.warning("%s. The provisioner keeps trying.", error.detail.rstrip("."))
                self._trouble = error.detail
                await asyncio.sleep(backoff_seconds(failures, 0.05, _LONGEST_PAUSE_SECONDS))
            else:
                break
        if self._trouble and failures:
            log.info("The service answers again")
            self._trouble = None
        self._has_answered = True
        return result
