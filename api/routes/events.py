"""The routes that read the event feed, and the one that waits for the workers to catch up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse
from starlette.types import Receive, Scope, Send

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.auth.tokens import Credential
from queueing.api.backend import backend_of, call
from queueing.api.long_polling import EVERY_COMMIT, Waiter, Watcher, topics_of
from queueing.api.openapi import returns
from queueing.api.routes.workloads import WORKLOAD, NameInQuery
from queueing.api.wire import MAX_WAIT_SECONDS, NameInPath, json_response
from queueing.model.access import Caller, Namespaces, Right
from queueing.model.errors import QueueingError
from queueing.model.visibility import event_for
from queueing.service.workloads import events
from queueing.store.workloads.feed import Entry

router = APIRouter(tags=["Events"])

_CURSOR = r"^([0-9]{1,18}|now)$"
_KEEP_ALIVE_SECONDS = 15
Seconds = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds")]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get(
    "/v1/events",
    responses=returns(schemas.EventPage),
    openapi_extra={"responses": {"200": {"content": {"text/event-stream": {}}}}},
)
@needs(Right.READ_WORK)
async def read_events(
    request: Request,
    after: Annotated[str | None, Query(pattern=_CURSOR, description="A cursor, or `now`")] = None,
    wait: Seconds = 0,
    limit: Limit = 100,
    namespace: NameInQuery = None,
    last_event_id: Annotated[str | None, Header(pattern=_CURSOR)] = None,
) -> Response:
    """No gaps, no repeats, and no grant before the release that made room for it.

    Waits up to `wait` seconds for an event. With `Accept: text/event-stream` it streams instead.
    """
    watcher, credential = backend_of(request).watcher, credential_of(request)
    namespaces = credential.caller().narrowed(namespace)
    deadline = asyncio.get_running_loop().time() + wait
    start = last_event_id or after
    if wait >= 1 and start == str(watcher.head):
        cursor = int(start)  # This reader is up to date, and any newer event will wake it.
    else:
        extent = await watcher.extent()
        cursor = extent.head if start == "now" else int(start) if start else extent.trimmed
        events.refuse_if_trimmed(cursor, extent)
    if "text/event-stream" in request.headers.get("accept", ""):
        return _Stream(watcher, credential, cursor, namespaces)
    entries, cursor = await watcher.read(credential, cursor, limit, namespaces)
    if not entries and wait:
        with watcher.watch(credential, topics_of(namespaces), request.receive) as waiter:
            entries, cursor = await watcher.follow(waiter, cursor, limit, namespaces, deadline)
    return _items(credential.caller(), entries, f',"cursor":"{cursor}"')


class _Stream(Response):
    """A stream of server-sent events.

    It registers as a waiter before its first byte, so that a refusal can still be a problem response.
    """

    def __init__(self, watcher: Watcher, credential: Credential, cursor: int, namespaces: Namespaces) -> None:
        super().__init__()
        self._watcher, self._credential, self._cursor, self._namespaces = watcher, credential, cursor, namespaces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        # The response itself listens for the client's leaving.
        with self._watcher.watch(self._credential, topics_of(self._namespaces)) as waiter:
            await EventSourceResponse(self._chunks(waiter), headers=headers)(scope, receive, send)

    async def _chunks(self, waiter: Waiter) -> AsyncIterator[str]:
        cursor = self._cursor
        # An id without data moves the client's Last-Event-ID, so that it resumes from here even if it hears nothing.
        yield f"id: {cursor}\n\n"
        with suppress(QueueingError):  # The stream ends, and the client's next request is told why.
            while not self._watcher.closing:
                deadline = asyncio.get_running_loop().time() + _KEEP_ALIVE_SECONDS
                entries, cursor = await self._watcher.follow(waiter, cursor, 1000, self._namespaces, deadline)
                caller = self._credential.caller()
                told = "".join(f"id: {each.position}\ndata: {_event(caller, each)}\n\n" for each in entries)
                yield told or f"id: {cursor}\n\n"


@router.get(f"{WORKLOAD}/events", responses=returns(schemas.History))
@needs(Right.READ_WORK)
async def read_history(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    limit: Limit = 1000,
    after: Annotated[str, Query(pattern=r"^[0-9]{1,18}$", description="Only events after this cursor")] = "0",
    wait: Seconds = 0,
) -> Response:
    """The workload's newest events, oldest first. If there is none, waits up to `wait` seconds for one."""

    async def read() -> list[Entry]:
        entries = await call(request, events.history, namespace, name, limit)
        return [each for each in entries if each.position > int(after)]

    if not wait:
        return _items(caller_of(request), await read())
    deadline = asyncio.get_running_loop().time() + wait
    with backend_of(request).watcher.watch(credential_of(request), [(namespace, name)], request.receive) as waiter:
        while not (entries := await read()) and await waiter.wait(deadline):
            pass
    return _items(caller_of(request), entries)


@router.get("/v1/settled", responses=returns(schemas.Settled))
@needs(Right.READ_QUEUES)
async def settled(request: Request, namespace: NameInQuery = None, timeout: Seconds = 30) -> Response:
    """Waits until the workers have acted on every change committed before the call, and on all that follows from it."""
    backend, namespaces = backend_of(request), caller_of(request).narrowed(namespace)
    deadline = asyncio.get_running_loop().time() + timeout
    with backend.watcher.watch(credential_of(request), [EVERY_COMMIT], request.receive) as waiter:
        progress = await backend.progress(None)
        horizon = progress.horizon
        while True:
            done = all(progress.has_passed(horizon, each) for each in namespaces or [None])
            if done or not await waiter.wait(deadline):
                return json_response(schemas.Settled(settled=done))
            if rest := progress.rest_seconds:
                await asyncio.sleep(min(rest, deadline - asyncio.get_running_loop().time()))
            progress = await backend.progress(None)


def _event(caller: Caller, entry: Entry) -> str:
    # Events are stored as the JSON that goes out, so they are spliced.
    return f'{{"cursor":"{entry.position}",{event_for(caller, entry.json)[1:]}'


def _items(caller: Caller, entries: list[Entry], more: str = "") -> Response:
    items = ",".join([_event(caller, each) for each in entries])
    return Response(f'{{"items":[{items}]{more}}}', media_type="application/json")
