"""Runs concurrent requests of one kind in one transaction, since the transaction is most of a request's cost."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Generic, TypeVar

from queueing.api.precedence import Precedence
from queueing.model.errors import QueueingError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_BATCH = 500
_STUCK_SECONDS = 0.25
_GATHER_FROM, _GATHER_TRIES, _GATHER_SECONDS = 8, 4, 0.002
"""With this many clients, the next batch waits this often, and this long each time, for all of them."""


class Batcher(Generic[Item, Result]):
    """Collects the requests that arrive while one transaction runs, and runs them together in the next.

    Each request is answered from a transaction that began after it arrived, and only once that has committed.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Sequence[Result | QueueingError]],
        threads: Executor,
        most_at_once: int = 4,
        *,
        takes: Precedence | None = None,
        gives: Precedence | None = None,
    ) -> None:
        """It `takes` precedence when many clients have a backlog, and `gives` it when it has many clients."""
        self._takes, self._gives = takes, gives
        self._run = run
        self._threads = threads
        self._most_at_once = most_at_once
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._runners: set[asyncio.Task[None]] = set()
        self._overtake: asyncio.TimerHandle | None = None

    async def __call__(self, item: Item) -> Result:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, answer))
        if not self._runners:
            self._add_runner()
        elif self._overtake is None:
            # A slow transaction must not hold up the requests that came after it.
            self._overtake = loop.call_later(_STUCK_SECONDS, self._add_runner)
        return await answer

    def _add_runner(self) -> None:
        self._overtake = None
        if len(self._runners) < self._most_at_once:
            self._runners.add(asyncio.create_task(self._drain()))

    async def _drain(self) -> None:
        is_backlog = False
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:_MAX_BATCH], self._waiting[_MAX_BATCH:]
                if self._overtake is not None:
                    self._overtake.cancel()
                    self._overtake = None
                with self._takes.backlog() if self._takes and is_backlog else nullcontext():
                    await self._answer(batch)
                is_backlog = False
                if (clients := len(batch) + len(self._waiting)) >= _GATHER_FROM:
                    is_backlog = await self._gather(clients)
                    if self._gives:
                        await self._gives.give_way(min(len(self._waiting), _MAX_BATCH))
        finally:
            self._runners.discard(asyncio.current_task())

    async def _gather(self, expected: int) -> bool:
        """Waits briefly for the clients that were just answered. Returns whether all came back.

        Otherwise they would split into two alternating batches.
        """
        for _ in range(_GATHER_TRIES):
            if len(self._waiting) >= min(expected, _MAX_BATCH):
                return True
            await asyncio.sleep(_GATHER_SECONDS)
        return False

    async def _answer(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        results: Sequence[Result | Exception]
        try:
            results = await asyncio.get_running_loop().run_in_executor(
                self._threads, self._run, [each[0] for each in batch]
            )
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, QueueingError):
                # A fault that one request causes must not fail those that happened to be with it.
                for each in batch:
                    await self._answer([each])
                return
            results = [error] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if answer.done():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
