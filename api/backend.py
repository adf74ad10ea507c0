"""Runs the service's blocking use cases in threads, so that routes can await them on the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from starlette.requests import Request

from queueing import schemas, tuning
from queueing.api.auth.permissions import credential_of
from queueing.api.auth.tokens import TokenCache
from queueing.api.batching import Batcher
from queueing.api.bodies import MAX_BATCH
from queueing.api.idle_polls import IdlePolls
from queueing.api.long_polling import Watcher
from queueing.api.precedence import Precedence
from queueing.model.errors import QueueingError
from queueing.service import lock_waits
from queueing.service.agents import assignments, measurements, registration
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.scheduling import progress
from queueing.service.workloads import changes, lookups, submissions
from queueing.store.locks import Locked

P = ParamSpec("P")
T = TypeVar("T")

CONNECTIONS = 10


class Backend:
    """What all requests of one process share: threads, batchers, the token cache and the event watcher."""

    def __init__(self, service: Service, admin_token: str) -> None:
        self.service = service
        self.token_cache = TokenCache(service, admin_token)
        self._threads = threads = ThreadPoolExecutor(CONNECTIONS, "database")
        self.idle_polls = IdlePolls()
        self.watcher = Watcher(service, threads, self.idle_polls.hear)
        self.precedence = Precedence()
        self.submit = Batcher[submissions.Named, submissions.Submitted](
            partial(submissions.submit, service), threads, gives=self.precedence
        )
        self._try_change = Batcher[changes.Change, schemas.Workload](
            partial(changes.try_change, service), threads, takes=self.precedence
        )
        self._free_frozen_locks = Batcher[None, None](partial(_free_frozen_locks, service), threads, most_at_once=1)
        self.get = Batcher[tuple[str, str], schemas.Workload](partial(lookups.get, service), threads)
        self.assigned_pods = Batcher[assignments.Question, schemas.AssignedPods](
            partial(assignments.answer, service), threads
        )
        # These two must leave threads for the polls, however far behind they are.
        self.measure = Batcher[measurements.Report, None](
            partial(measurements.take_many, service), threads, most_at_once=2
        )
        self.register = Batcher[registration.Arrival, schemas.Registered](
            partial(registration.register_many, service), threads, most_at_once=2
        )
        self.progress = Batcher[None, progress.Progress](
            lambda asked: [progress.progress(service)] * len(asked), threads
        )

    async def call(self, use_case: Callable[Concatenate[Service, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(use_case, self.service, *args, **kwargs)
        return await self._when_unlocked(self._in_thread, work)

    async def change(self, change: changes.Change) -> schemas.Workload:
        """Changes one workload in a shared transaction. If it is locked, a later transaction tries again."""
        return await self._when_unlocked(self._try_change, change)

    async def _when_unlocked(self, attempt: Callable[[Any], Awaitable[T]], work: object) -> T:
        retries = lock_waits.Retries()
        while True:
            try:
                return await attempt(work)
            except Locked as error:
                if not await retries.pause():
                    # Workers do this too, but the only worker may be the process that froze with the lock.
                    await self._free_frozen_locks(None)
                    raise
                work = error.resume or work

    async def _in_thread(self, work: Callable[[], T]) -> T:
        with tuning.short_turns():
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def close(self) -> None:
        self.token_cache.close()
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
    """Runs a use case once the token has a free database slot, and only if the token is still valid then."""
    credential = credential_of(request)
    async with credential.database_slot:
        credential.caller()
        return await backend_of(request).call(use_case, *args, **kwargs)


async def change_all(request: Request, batch: Sequence[changes.Change]) -> list[changes.Result]:
    """Commits the changes of unlocked workloads at once, and retries the others.

    The token's database slot is free between tries.
    """
    # A client that sends a full batch probably has more.
    with backend_of(request).precedence.backlog() if len(batch) == MAX_BATCH else nullcontext():
        results = await call(request, changes.try_change, batch)
    retries = lock_waits.Retries()
    while (places := changes.locked_places(results)) and await retries.pause():
        try:
            again = await call(request, changes.try_change, [batch[place] for place in places])
        except QueueingError as error:
            again = [error] * len(places)  # The other items are committed, and their results must reach the caller.
        for place, result in zip(places, again, strict=True):
            results[place] = result
    return results
