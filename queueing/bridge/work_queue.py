"""The Jobs that are due for a look. None is in the queue twice, or with two workers at once."""

import asyncio

from queueing.bridge.connection import Key


class WorkQueue:
    def __init__(self) -> None:
        self._queue = asyncio.Queue[Key]()
        self._due: set[Key] = set()
        self._taken: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._due:
            self._due.add(key)
            if key not in self._taken:
                self._queue.put_nowait(key)

    async def take(self) -> Key:
        key = await self._queue.get()
        self._due.remove(key)
        self._taken.add(key)
        return key

    def done(self, key: Key, again_in: float | None) -> None:
        self._taken.remove(key)
        if key in self._due:
            self._queue.put_nowait(key)
        elif again_in is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_in, self.add, key)
