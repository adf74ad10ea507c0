"""The event feed, and waiting for the workers to catch up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse

from api import schemas
from api.backend import backend_of
from api.routes.workloads import WORKLOAD, NameInQuery
from api.watching import EVERY_COMMIT, Watcher
from api.wire import MAX_WAIT_SECONDS, NameInPath, json_response
from queueing.model.errors import QueueingError
from queueing.service import events
from queueing.store.feed import Entry

router = APIRouter(tags=["Events"])

_CURSOR = r"^([0-9]{1,18}|now)$"
_KEEP_ALIVE_SECONDS = 15
Seconds = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds")]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get("/v1/events", response_model=schemas.EventPage, responses={200: {"content": {"text/event-stream": {}}}})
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
    watcher = backend_of(request).watcher
    deadline = asyncio.get_running_loop().time() + wait
    start = last_event_id or after
    if wait >= 1 and start == str(watcher.head):
        cursor = int(start)  # A reader that keeps up: whatever is newer will wake it.
    else:
        extent = await watcher.extent()
        cursor = extent.head if start == "now" else int(start) if start else extent.trimmed
        events.refuse_if_trimmed(cursor, extent)
    if "text/event-stream" in request.headers.get("accept", ""):
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return EventSourceResponse(_stream(watcher, cursor, namespace), headers=headers)
    entries, cursor = await watcher.read(cursor, limit, namespace)
    if not entries and wait:
        entries, cursor = await watcher.follow(cursor, limit, namespace, deadline)
    return _items(entries, f',"cursor":"{cursor}"')


async def _stream(watcher: Watcher, cursor: int, namespace: str | None) -> AsyncIterator[str]:
    # An id without data moves the client's Last-Event-ID, so that it resumes from here even if it has heard nothing.
    yield f"id: {cursor}\n\n"
    with suppress(QueueingError):  # The stream ends, and the client's next request is told why.
        while not watcher.closing:
            deadline = asyncio.get_running_loop().time() + _KEEP_ALIVE_SECONDS
            entries, cursor = await watcher.follow(cursor, 1000, namespace, deadline)
            yield "".join(f"id: {each.position}\ndata: {_event(each)}\n\n" for each in entries) or f"id: {cursor}\n\n"


@router.get(f"{WORKLOAD}/events", response_model=schemas.History)
async def read_history(request: Request, namespace: NameInPath, name: NameInPath, limit: Limit = 1000) -> Response:
    """The workload's newest events, oldest first."""
    return _items(await backend_of(request).call(events.history, namespace, name, limit))


@router.get("/v1/settled", response_model=schemas.Settled)
async def settled(request: Request, namespace: NameInQuery = None, timeout: Seconds = 30) -> Response:
    """Waits until the workers have acted on every change committed before the call, and on all that follows from it."""
    backend = backend_of(request)
    deadline = asyncio.get_running_loop().time() + timeout
    with backend.watcher.watch(EVERY_COMMIT) as bell:
        progress = await backend.progress(None)
        horizon = progress.horizon
        while not (done := progress.has_passed(horizon, namespace)) and await backend.watcher.wait(bell, deadline):
            progress = await backend.progress(None)
    return json_response({"settled": done})


def _event(entry: Entry) -> str:
    # Events are stored as the JSON that goes out, so they are spliced and never parsed.
    return f'{{"cursor":"{entry.position}",{entry.json[1:]}'


def _items(entries: list[Entry], more: str = "") -> Response:
    return Response(f'{{"items":[{",".join(map(_event, entries))}]{more}}}', media_type="application/json")
