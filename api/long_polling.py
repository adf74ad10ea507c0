"""Waiting clients hold no thread and no connection: one listener a process wakes those whom a change concerns."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from starlette.types import Receive

from queueing import settings
from queueing.api.auth.tokens import Credential
from queueing.api.batching import Shared
from queueing.model.access import Namespaces
from queueing.model.errors import Unavailable
from queueing.service.context import Service
from queueing.service.workloads import events
from queueing.store.postgres.listener import listen
from queueing.store.workloads.feed import Entry, Extent

log = logging.getLogger(__name__)

EVERY_EVENT, EVERY_COMMIT = ("events",), ("commits",)
"""Topics. The others are a namespace, and a namespace with a name."""
MAX_WAITING = 10_000
_RECENT = 5000
_LOOK_SECONDS = 1
_CROWD, _REST, _LONGEST_REST_SECONDS = 16, 5, 0.1


def topics_of(namespaces: Namespaces) -> Collection[Hashable]:
    return [EVERY_EVENT] if namespaces is None else namespaces


class Waiter:
    """One waiting client."""

    def __init__(self, watcher: "Watcher", badge: Credential, receive: Receive | None) -> None:
        self.badge = badge
        self.bell = asyncio.Event()
        self._watcher = watcher
        self._receive = receive
        self._listening: asyncio.Task[None] | None = None
        self._has_left = False

    async def wait(self, deadline: float) -> bool:
        """False when time is up, or the client has gone. Raises once its token is no longer valid."""
        self.badge.caller()
        if self._watcher.closing or self._has_left or asyncio.get_running_loop().time() >= deadline:
            return False
        if self._receive is not None and self._listening is None:
            self._listening = asyncio.create_task(self._notice_leaving(self._receive))
        try:
            async with asyncio.timeout_at(deadline):
                await self.bell.wait()
        except TimeoutError:
            return False
        self.bell.clear()
        self.badge.caller()
        return not self._has_left

    def stop_listening(self) -> None:
        if self._listening is not None:
            self._listening.cancel()

    async def _notice_leaving(self, receive: Receive) -> None:
        with suppress(Exception):  # Such as a body past the limit, which ends the wait just as well.
            while (await receive())["type"] != "http.disconnect":
                pass
        self._has_left = True
        self.bell.set()


class Watcher:
    def __init__(self, service: Service, threads: Executor) -> None:
        self._service = service
        self._threads = threads
        self._bells: dict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self.waiting = 0
        self._changed = asyncio.Event()
        self._is_behind = False
        """A notification went unheeded, because nobody was waiting for events."""
        self._catch_up = Shared[None, Extent](self._read_news, threads, most_at_once=1)
        self._loop = asyncio.get_running_loop()
        self.head: int | None = None
        self._recent: list[Entry] = []
        """The newest events, without gaps."""
        self.closing = False

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(listen(settings.listen_url() or self._service.database.url, self._changed.set))
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await self._changed.wait()
                self._changed.clear()
                self._ring(EVERY_COMMIT)
                self._is_behind = len(self._bells) == (EVERY_COMMIT in self._bells)
                if not self._is_behind:
                    await self._look()

    def close(self) -> None:
        """Send every waiting client home, so that the process can stop."""
        self.closing = True
        for topic in self._bells:
            self._ring(topic)

    @contextmanager
    def watch(
        self, badge: Credential, topics: Collection[Hashable], receive: Receive | None = None
    ) -> Iterator[Waiter]:
        """Enter before reading, so that nothing can happen unnoticed between the read and the wait."""
        # A token gets no more places than it leaves free, so the first can take half, and there is room for the next.
        if (held := len(badge.bells)) >= MAX_WAITING - self.waiting:
            raise Unavailable(
                f"{self.waiting:,} clients are already waiting on this process, {held:,} of them with this token, "
                "which is its share; try again shortly"
            )
        waiter = Waiter(self, badge, receive)
        for topic in topics:
            self._bells[topic].add(waiter.bell)
        badge.bells.add(waiter.bell)
        self.waiting += 1
        if self._is_behind and EVERY_COMMIT not in topics:
            self._changed.set()
        try:
            yield waiter
        finally:
            waiter.stop_listening()
            self.waiting -= 1
            badge.bells.discard(waiter.bell)
            for topic in topics:
                self._bells[topic].discard(waiter.bell)
                if not self._bells[topic]:
                    del self._bells[topic]

    async def extent(self) -> Extent:
        """Its head lies after every event committed before the call."""
        return await self._catch_up(None)

    async def read(self, badge: Credential, after: int, limit: int, namespaces: Namespaces) -> tuple[list[Entry], int]:
        """Events that this process has caught up with, and the cursor to go on from."""
        recent, head = self._recent, self.head or 0
        if after >= head:
            return [], after
        if recent and after >= recent[0].position - 1:
            unread = recent[after - recent[0].position + 1 :]
            if namespaces is not None:
                unread = [each for each in unread if each.namespace in namespaces]
            entries = unread[:limit]
        else:
            async with badge.turn:
                entries = await self._loop.run_in_executor(
                    self._threads, events.between, self._service, after, head, limit, namespaces
                )
        return entries, entries[-1].position if len(entries) == limit else head

    async def follow(
        self, waiter: Waiter, after: int, limit: int, namespaces: Namespaces, deadline: float
    ) -> tuple[list[Entry], int]:
        """Like `read`, but waits for an event."""
        while True:
            entries, after = await self.read(waiter.badge, after, limit, namespaces)
            if entries or not await waiter.wait(deadline):
                return entries, after

    async def _look(self) -> None:
        try:
            began, known = self._loop.time(), self.head or 0
            if (await self.extent()).head - known >= _CROWD:
                # In a flood, fewer and larger reads leave more of the machine to the work itself.
                await asyncio.sleep(min(_REST * (self._loop.time() - began), _LONGEST_REST_SECONDS))
        except Unavailable:
            await asyncio.sleep(_LOOK_SECONDS)
        except Exception:
            log.exception("Reading the event feed failed")
            await asyncio.sleep(_LOOK_SECONDS)

    def _read_news(self, requests: list[None]) -> list[Extent]:
        extent, entries = events.catch_up(self._service, self.head, _RECENT)
        # Queued ahead of this call's own result, so that whoever asked finds the news in place.
        self._loop.call_soon_threadsafe(self._take_in, extent.head, entries)
        return [extent] * len(requests)

    def _take_in(self, head: int, entries: list[Entry] | None) -> None:
        self.head = head
        if entries is None:
            self._recent = []
            topics: set[Hashable] = set(self._bells)
        else:
            self._recent += entries
            if len(self._recent) > 2 * _RECENT:
                self._recent = self._recent[-_RECENT:]
            topics = {topic for each in entries for topic in (EVERY_EVENT, each.namespace, (each.namespace, each.name))}
        for topic in topics:
            self._ring(topic)

    def _ring(self, topic: Hashable) -> None:
        for bell in self._bells.get(topic, ()):
            bell.set()
