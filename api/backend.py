"""The routes' way to the use cases, which block, from the event loop, which must not."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from starlette.requests import Request

from api.guard import badge_of
from api.keyring import Keyring
from api.sharing import Shared
from api.watching import Watcher
from queueing.model.views import View
from queueing.service import changing, finding, settling, submitting
from queueing.service.context import Service

P = ParamSpec("P")
T = TypeVar("T")

CONNECTIONS = 10


class Backend:
    def __init__(self, service: Service, admin_token: str) -> None:
        self.service = service
        self.keyring = Keyring(service, admin_token)
        self._threads = threads = ThreadPoolExecutor(CONNECTIONS, "database")
        self.watcher = Watcher(service, threads)
        self.submit = Shared[submitting.Named, submitting.Submitted](partial(submitting.submit, service), threads)
        self.change = Shared[changing.Change, View](partial(changing.change, service), threads)
        self.get = Shared[tuple[str, str], View](partial(finding.get, service), threads)
        self.progress = Shared[None, settling.Progress](
            lambda asked: [settling.progress(service)] * len(asked), threads
        )

    async def call(self, use_case: Callable[Concatenate[Service, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(use_case, self.service, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def close(self) -> None:
        self.keyring.close()
        self._threads.shutdown()
        self.service.database.close()


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def call(
    request: Request, use_case: Callable[Concatenate[Service, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """In the token's turn, and only if it is still valid then."""
    badge = badge_of(request)
    async with badge.turn:
        badge.caller()
        return await backend_of(request).call(use_case, *args, **kwargs)
