"""The routes' way to the use cases, which block, from the event loop, which must not."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from starlette.requests import HTTPConnection

from api.sharing import Shared
from api.watching import Watcher
from queueing.model.views import View
from queueing.service import changing, finding, settling, submitting
from queueing.service.context import Service

P = ParamSpec("P")
T = TypeVar("T")

CONNECTIONS = 10


class Backend:
    def __init__(self, service: Service) -> None:
        self.service = service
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
        self._threads.shutdown()
        self.service.database.close()


def backend_of(request: HTTPConnection) -> Backend:
    backend: Backend = request.app.state.backend
    return backend
