"""The routes' way to the use cases, which block, from the event loop, which must not."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from starlette.requests import Request

from queueing import schemas
from queueing.api.auth.permissions import credential_of
from queueing.api.auth.tokens import TokenCache
from queueing.api.batching import Shared
from queueing.api.long_polling import Watcher
from queueing.model.errors import QueueingError
from queueing.service import lock_waits
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.scheduling import progress
from queueing.service.workloads import changes as changing
from queueing.service.workloads import lookups, submissions
from queueing.store.locks import Locked

P = ParamSpec("P")
T = TypeVar("T")

CONNECTIONS = 10


class Backend:
    def __init__(self, service: Service, admin_token: str) -> None:
        self.service = service
        self.keyring = TokenCache(service, admin_token)
        self._threads = threads = ThreadPoolExecutor(CONNECTIONS, "database")
        self.watcher = Watcher(service, threads)
        self.submit = Shared[submissions.Named, submissions.Submitted](partial(submissions.submit, service), threads)
        self._try_change = Shared[changing.Change, schemas.Workload](partial(changing.try_change, service), threads)
        self._free_frozen_locks = Shared[None, None](partial(_free_frozen_locks, service), threads, most_at_once=1)
        self.get = Shared[tuple[str, str], schemas.Workload](partial(lookups.get, service), threads)
        self.progress = Shared[None, progress.Progress](
            lambda asked: [progress.progress(service)] * len(asked), threads
        )

    async def call(self, use_case: Callable[Concatenate[Service, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(use_case, self.service, *args, **kwargs)
        return await self._when_unlocked(self._in_thread, work)

    async def change(self, change: changing.Change) -> schemas.Workload:
        """A locked workload is left out of the shared transaction, and tried again in a later one."""
        return await self._when_unlocked(self._try_change, change)

    async def _when_unlocked(self, attempt: Callable[[Any], Awaitable[T]], work: object) -> T:
        retries = lock_waits.Retries()
        while True:
            try:
                return await attempt(work)
            except Locked as error:
                if not await retries.pause():
                    # Workers see to that too, but the only one may be the process that froze with the lock.
                    await self._free_frozen_locks(None)
                    raise
                work = error.resume or work

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def close(self) -> None:
        self.keyring.close()
        self._threads.shutdown()
        self.service.database.close()


def _free_frozen_locks(service: Service, asked: list[None]) -> list[None]:
    upkeep.free_frozen_locks(service)
    return asked


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def call(
    request: Request, use_case: Callable[Concatenate[Service, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """In the token's turn, and only if it is still valid then."""
    badge = credential_of(request)
    async with badge.turn:
        badge.caller()
        return await backend_of(request).call(use_case, *args, **kwargs)


async def change_all(request: Request, changes: Sequence[changing.Change]) -> list[changing.Result]:
    """The changes of free workloads commit at once. The token's turn is given up while locked ones are waited for."""
    results = await call(request, changing.try_change, changes)
    retries = lock_waits.Retries()
    while (places := changing.locked_places(results)) and await retries.pause():
        try:
            again = await call(request, changing.try_change, [changes[place] for place in places])
        except QueueingError as error:
            again = [error] * len(places)  # The other items are committed, and their results must reach the caller.
        for place, result in zip(places, again, strict=True):
            results[place] = result
    return results
