"""Lets requests wait for events, for long polls and streams.

A waiting request holds no thread and no database connection. Each process has one Postgres listener, which wakes the
requests that a change concerns.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from starlette.types import Receive

from queueing import settings
from queueing.api.auth.tokens import Credential
from queueing.api.batching import Batcher
from queueing.model import notices
from queueing.model.access import Namespaces
from queueing.model.errors import Unavailable
from queueing.service.context import Service
from queueing.service.workloads import events
from queueing.store.postgres.listener import listen
from queueing.store.workloads.feed import Entry, Extent

log = logging.getLogger(__name__)

EVERY_EVENT, EVERY_COMMIT = ("events",), ("commits",)
"""The two general topics. Any other is a namespace, a namespace and a workload's name, or that of a notice."""
_NOTICE = "notices:"
"""No namespace has this name."""
MAX_WAITING = 10_000
_RECENT = 5000
_POLL_SECONDS = 1
_BUSY_EVENTS, _PAUSE_FACTOR, _LONGEST_PAUSE_SECONDS = range(16, 100), 5, 0.1
"""A read that finds this many events is followed by a pause this many times as long as the read, up to the limit.

With more events its fixed cost hardly counts, and a pause would only hold up the clients of quiet queues.
"""


def notice_topics(topic: str) -> list[Hashable]:
    return [(_NOTICE, topic), (_NOTICE, notices.EVERYTHING)]


def _needs_events(topics: Collection[Hashable]) -> bool:
    return any(each != EVERY_COMMIT and not (isinstance(each, tuple) and each[0] == _NOTICE) for each in topics)


def topics_of(namespaces: Namespaces) -> Collection[Hashable]:
    return [EVERY_EVENT] if namespaces is None else namespaces


class Waiter:
    """One waiting client."""

    def __init__(self, watcher: "Watcher", credential: Credential, receive: Receive | None) -> None:
        self.credential = credential
        self.signal = asyncio.Event()
        self._watcher = watcher
        self._receive = receive
        self._listening: asyncio.Task[None] | None = None
        self._is_disconnected = False

    async def wait(self, deadline: float) -> bool:
        """Waits to be woken.

        Returns False if time is up or the client has gone, and raises if its token is no longer valid.
        """
        self.credential.caller()
        if self._watcher.closing or self._is_disconnected or asyncio.get_running_loop().time() >= deadline:
            return False
        if self._receive is not None and self._listening is None:
            self._listening = asyncio.create_task(self._wait_for_disconnect(self._receive))
        try:
            async with asyncio.timeout_at(deadline):
                await self.signal.wait()
        except TimeoutError:
            return False
        self.signal.clear()
        self.credential.caller()
        return not self._is_disconnected

    def stop_listening(self) -> None:
        if self._listening is not None:
            self._listening.cancel()
            self._listening = None  # Its traceback refers to this waiter, and long polls outlive the quick collections.

    async def _wait_for_disconnect(self, receive: Receive) -> None:
        with suppress(Exception):  # An error, such as a body past the limit, also ends the wait.
            while (await receive())["type"] != "http.disconnect":
                pass
        self._is_disconnected = True
        self.signal.set()


class Watcher:
    """Follows the event feed for this process, keeps the newest events, and wakes the waiters of their topics."""

    def __init__(self, service: Service, threads: Executor, on_notice: Callable[[str], None]) -> None:
        self._service = service
        self._on_notice = on_notice
        self._threads = threads
        self._signals: dict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self.waiting = self._waiting_for_events = 0
        self._changed = asyncio.Event()
        self._has_heard = False
        self._is_behind = False
        """True if a notification was ignored, because nobody was waiting for events."""
        self._catch_up = Batcher[None, Extent](self._read_new_events, threads, most_at_once=1)
        self._loop = asyncio.get_running_loop()
        self.head: int | None = None
        self._recent: list[Entry] = []
        """The newest events, without gaps."""
        self.closing = False

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(listen(settings.listen_url() or self._service.database.url, self._hear))
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._changed.wait()
                self._changed.clear()
                self._wake(EVERY_COMMIT)
                self._is_behind = not self._waiting_for_events
                if not self._is_behind:
                    await self._poll()

    @contextmanager
    def expecting_notification(self) -> Iterator[None]:
        """If none arrives meanwhile, notices are being lost too, so all who wait for one look again."""
        self._has_heard = False
        yield
        if not self._has_heard:
            self._hear(notices.EVERYTHING)

    def _hear(self, topics: str) -> None:
        self._has_heard = True
        self._changed.set()
        for topic in topics.split():
            self._on_notice(topic)
            self._wake((_NOTICE, topic))

    def close(self) -> None:
        """Ends every wait, so that the process can stop."""
        self.closing = True
        for topic in self._signals:
            self._wake(topic)

    @contextmanager
    def watch(
        self, credential: Credential, topics: Collection[Hashable], receive: Receive | None = None
    ) -> Iterator[Waiter]:
        """Registers a waiter. Enter it before reading, so that no change is missed between the read and the wait."""
        # A token may hold no more places than stay free, so the first takes at most half and the next finds room.
        if (held := len(credential.signals)) >= MAX_WAITING - self.waiting:
            raise Unavailable(
                f"{self.waiting:,} clients are already waiting on this process, {held:,} of them with this token, "
                "which is its share; try again shortly"
            )
        waiter = Waiter(self, credential, receive)
        for topic in topics:
            self._signals[topic].add(waiter.signal)
        credential.signals.add(waiter.signal)
        self.waiting += 1
        self._waiting_for_events += (needs_events := _needs_events(topics))
        if self._is_behind and needs_events:
            self._changed.set()
        try:
            yield waiter
        finally:
            waiter.stop_listening()
            self.waiting -= 1
            self._waiting_for_events -= needs_events
            credential.signals.discard(waiter.signal)
            for topic in topics:
                self._signals[topic].discard(waiter.signal)
                if not self._signals[topic]:
                    del self._signals[topic]

    async def extent(self) -> Extent:
        """Returns the feed's extent. Its head lies after every event that was committed before the call."""
        return await self._catch_up(None)

    async def read(
        self, credential: Credential, after: int, limit: int, namespaces: Namespaces
    ) -> tuple[list[Entry], int]:
        """Returns the events after the cursor that this process has caught up with, and the next cursor."""
        recent, head = self._recent, self.head or 0
        if after >= head:
            return [], after
        if recent and after >= recent[0].position - 1:
            unread = recent[after - recent[0].position + 1 :]
            if namespaces is not None:
                unread = [each for each in unread if each.namespace in namespaces]
            entries = unread[:limit]
        else:
            async with credential.database_slot:
                entries = await self._loop.run_in_executor(
                    self._threads, events.between, self._service, after, head, limit, namespaces
                )
        return entries, entries[-1].position if len(entries) == limit else head

    async def follow(
        self, waiter: Waiter, after: int, limit: int, namespaces: Namespaces, deadline: float
    ) -> tuple[list[Entry], int]:
        """Like `read`, but waits for an event."""
        while True:
            entries, after = await self.read(waiter.credential, after, limit, namespaces)
            if entries or not await waiter.wait(deadline):
                return entries, after

    async def _poll(self) -> None:
        try:
            began, known = self._loop.time(), self.head or 0
            if (await self.extent()).head - known in _BUSY_EVENTS:
                # When events come fast, fewer and larger reads leave more of the machine to the work itself.
                await asyncio.sleep(min(_PAUSE_FACTOR * (self._loop.time() - began), _LONGEST_PAUSE_SECONDS))
        except Unavailable:
            await asyncio.sleep(_POLL_SECONDS)
        except Exception:
            log.exception("Reading the event feed failed")
            await asyncio.sleep(_POLL_SECONDS)

    def _read_new_events(self, requests: list[None]) -> list[Extent]:
        extent, entries = events.catch_up(self._service, self.head, _RECENT)
        # This is queued ahead of the call's own result, so that the caller finds the events in place.
        self._loop.call_soon_threadsafe(self._add_events, extent.head, entries)
        return [extent] * len(requests)

    def _add_events(self, head: int, entries: list[Entry] | None) -> None:
        self.head = head
        if entries is None:
            self._recent = []
            topics: set[Hashable] = set(self._signals)
        else:
            self._recent += entries
            if len(self._recent) > 2 * _RECENT:
                self._recent = self._recent[-_RECENT:]
            topics = {topic for each in entries for topic in (EVERY_EVENT, each.namespace, (each.namespace, each.name))}
        for topic in topics:
            self._wake(topic)

    def _wake(self, topic: Hashable) -> None:
        for signal in self._signals.get(topic, ()):
            signal.set()
