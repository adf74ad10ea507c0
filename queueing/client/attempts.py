"""The attempt that `with client.admitted(...)` yields.

Threads send the blocking one's heartbeats, and asyncio tasks the async one's.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from math import inf
from typing import Any, Protocol, TypeVar

from queueing.client.attempt_state import AttemptState
from queueing.client.calls import Operation
from queueing.client.lease import Lease, now
from queueing.schemas import Workload

T = TypeVar("T")

_POLL_SECONDS = 0.2
"""Nothing announces that a lease is running out, so `wait_for_stop` polls."""


class _Perform(Protocol):
    def __call__(self, operation: Operation[T], sleep: Callable[[float], object] = ...) -> T: ...


class _PerformAsync(Protocol):
    def __call__(self, operation: Operation[T]) -> Coroutine[Any, Any, T]: ...


class Attempt(AttemptState):
    def __init__(self, lease: Lease, perform: _Perform) -> None:
        self._perform, self._stopping = perform, threading.Event()
        super().__init__(lease, self._stopping.set)

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Returns `should_stop`, as soon as that is true or time is up."""
        end = inf if timeout is None else now() + timeout
        while not self.should_stop and not self._has_left and now() < end:
            self._stopping.wait(min(end - now(), _POLL_SECONDS))
        return self._saw_stop

    def ready(self) -> None:
        """Reports that the work has started. Use it in a block that was entered with `ready=False`."""
        self._perform(self._ready())

    def replace_nodes(self, stopped: Collection[str] | None = None) -> bool:
        """Reports that the work has stopped, everywhere or on the `stopped` nodes, and waits for its pods to move.

        Returns True if the attempt goes on, by its new `admission`, and False if it must end, as when there is no room.
        """
        return self._perform(self._replace_nodes(stopped))

    def finish(self, outcome: str = "Succeeded", exit_code: int | None = None) -> Workload:
        """End the workload now, even if it was told to stop. Raises `Evicted` if the attempt is no longer live.

        A failure may lead to a retry instead. The block then raises `Retrying` when it ends.
        """
        return self._perform(self._finish(outcome, exit_code))

    def release(self) -> Workload:
        """Reports that the work has stopped without being done. The workload waits again."""
        return self._perform(self._release())

    @contextmanager
    def _held(self) -> Iterator[None]:
        over = threading.Event()
        try:
            for operation in self._background_operations():
                threading.Thread(target=self._perform, args=(operation, over.wait), daemon=True).start()
            yield
        except BaseException as error:
            self._perform(self._conclude(error))
            raise
        else:
            self._perform(self._conclude(None))
        finally:
            self._is_over = True
            over.set()


class AsyncAttempt(AttemptState):
    """`Attempt`, with its methods awaited."""

    def __init__(self, lease: Lease, perform: _PerformAsync) -> None:
        self._perform, self._stopping = perform, asyncio.Event()
        super().__init__(lease, self._stopping.set)

    async def wait_for_stop(self, timeout: float | None = None) -> bool:
        end = inf if timeout is None else now() + timeout
        while not self.should_stop and not self._has_left and now() < end:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(end - now(), _POLL_SECONDS)):
                    await self._stopping.wait()
        return self._saw_stop

    async def ready(self) -> None:
        await self._perform(self._ready())

    async def replace_nodes(self, stopped: Collection[str] | None = None) -> bool:
        return await self._perform(self._replace_nodes(stopped))

    async def finish(self, outcome: str = "Succeeded", exit_code: int | None = None) -> Workload:
        return await self._perform(self._finish(outcome, exit_code))

    async def release(self) -> Workload:
        return await self._perform(self._release())

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._perform(operation)) for operation in self._background_operations()]
        try:
            yield
        except BaseException as error:
            await self._perform(self._conclude(error))
            raise
        else:
            await self._perform(self._conclude(None))
        finally:
            self._is_over = True
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
