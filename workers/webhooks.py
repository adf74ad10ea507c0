"""Delivers webhook calls from the outbox, many at once, on an event loop of its own, so that no task waits for one."""

import asyncio
import logging
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import httpx2

from queueing.manifests.check_reports import Verdict
from queueing.model.errors import Unavailable
from queueing.service import lock_waits
from queueing.service.context import Service
from queueing.service.workloads import webhooks
from queueing.store.locks import Locked
from queueing.workers import webhook_requests

log = logging.getLogger(__name__)

MOST_AT_ONCE = 512
MOST_FOR_A_CHECK = 64
"""This keeps a webhook that hangs from taking all the slots."""
_CLAIM = 16
_DRAIN_SECONDS = 5


class HookCaller:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._loop = asyncio.new_event_loop()
        # The loop's default threads are not used, because DNS lookups can fill them.
        self._database = ThreadPoolExecutor(2, "hook-outbox")
        self._wanted = asyncio.Event()
        self._in_flight: dict[asyncio.Task[None], str] = {}
        self._claiming = asyncio.run_coroutine_threadsafe(self._claim_when_wanted(), self._loop)
        threading.Thread(target=self._loop.run_forever, name="hooks", daemon=True).start()

    def call_due(self) -> None:
        """Starts the calls that are due, and returns at once."""
        self._loop.call_soon_threadsafe(self._wanted.set)

    def stop(self) -> None:
        """Calls that do not end in time stay in the outbox, for another worker."""
        self._claiming.cancel()
        asyncio.run_coroutine_threadsafe(self._drain(), self._loop).result()

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return webhook_requests.new_client()

    async def _drain(self) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=_DRAIN_SECONDS)

    async def _claim_when_wanted(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            if (room := min(_CLAIM, MOST_AT_ONCE - len(self._in_flight))) <= 0:
                continue
            busy = [check for check, count in Counter(self._in_flight.values()).items() if count >= MOST_FOR_A_CHECK]
            try:
                deliveries = await self._loop.run_in_executor(self._database, webhooks.claim, self._service, busy, room)
            except Exception as error:
                log.error("Webhook calls could not be taken: %s", error, exc_info=not isinstance(error, Unavailable))
                continue
            for delivery in deliveries:
                task = asyncio.create_task(self._call(delivery))
                self._in_flight[task] = delivery.call.check
                task.add_done_callback(self._done)
            if len(deliveries) == room:
                self._wanted.set()

    async def _call(self, delivery: webhooks.Delivery) -> None:
        try:
            result = await webhook_requests.deliver(self._client, delivery)
            await self._record(delivery, result)
        except Exception as error:
            message = "The call to check %s was not recorded, and will be made again: %s"
            log.error(message, delivery.call.check, error, exc_info=not isinstance(error, Unavailable))

    async def _record(self, delivery: webhooks.Delivery, result: Verdict | webhooks.Failure | None) -> None:
        """Waits for a locked workload here, because a thread that waited would hold up every other verdict."""
        retries = lock_waits.Retries()
        while True:
            try:
                await self._loop.run_in_executor(self._database, webhooks.record, self._service, delivery, result)
                return
            except Locked:
                if not await retries.pause():
                    raise

    def _done(self, task: asyncio.Task[None]) -> None:
        del self._in_flight[task]
        self._wanted.set()  # A release may have been waiting behind it.
