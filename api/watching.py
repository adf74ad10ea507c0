"""Waiting clients hold no thread and no connection: one listener a process wakes those whom a change concerns."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from api.sharing import Shared
from queueing.model.errors import Unavailable
from queueing.service import events
from queueing.service.context import Service
from queueing.store.feed import Entry, Extent
from queueing.store.listener import listen

log = logging.getLogger(__name__)

EVERY_EVENT, EVERY_COMMIT = ("events",), ("commits",)
"""Topics. The others are a namespace, and a namespace with a name."""
MAX_WAITING = 10_000
_RECENT = 5000
_LOOK_SECONDS = 1
_CROWD, _REST, _LONGEST_REST_SECONDS = 16, 5, 0.1


class Watcher:
    def __init__(self, service: Service, threads: Executor) -> None:
        self._service = service
        self._threads = threads
        self._bells: dict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self._waiting = 0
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
            group.create_task(listen(self._service.database.url, self._changed.set))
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
    def watch(self, topic: Hashable) -> Iterator[asyncio.Event]:
        """Enter before reading, so that nothing can happen unnoticed between the read and the wait."""
        if self._waiting >= MAX_WAITING:
            raise Unavailable(f"{MAX_WAITING:,} clients are already waiting on this process; try again shortly")
        bell = asyncio.Event()
        self._bells[topic].add(bell)
        self._waiting += 1
        if self._is_behind and topic != EVERY_COMMIT:
            self._changed.set()
        try:
            yield bell
        finally:
            self._waiting -= 1
            self._bells[topic].discard(bell)
            if not self._bells[topic]:
                del self._bells[topic]

    async def wait(self, bell: asyncio.Event, deadline: float) -> bool:
        """False when time is up."""
        if self.closing or self._loop.time() >= deadline:
            return False
        try:
            async with asyncio.timeout_at(deadline):
                await bell.wait()
        except TimeoutError:
            return False
        bell.clear()
        return True

    async def extent(self) -> Extent:
        """Its head lies after every event committed before the call."""
        return await self._catch_up(None)

    async def read(self, after: int, limit: int, namespace: str | None) -> tuple[list[Entry], int]:
        """Events that this process has caught up with, and the cursor to go on from."""
        recent, head = self._recent, self.head or 0
        if after >= head:
            return [], after
        if recent and after >= recent[0].position - 1:
            unread = recent[after - recent[0].position + 1 :]
            entries = (unread if namespace is None else [each for each in unread if each.namespace == namespace])[
                :limit
            ]
        else:
            entries = await self._loop.run_in_executor(
                self._threads, events.between, self._service, after, head, limit, namespace
            )
        return entries, entries[-1].position if len(entries) == limit else head

    async def follow(self, after: int, limit: int, namespace: str | None, deadline: float) -> tuple[list[Entry], int]:
        """Like `read`, but waits for an event."""
        with self.watch(namespace or EVERY_EVENT) as bell:
            while True:
                entries, after = await self.read(after, limit, namespace)
                if entries or not await self.wait(bell, deadline):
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
