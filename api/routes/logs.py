"""The route that returns what a workload's command has printed."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing.api.auth.permissions import credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.long_polling import notice_topics
from queueing.api.routes.events import Seconds
from queueing.api.routes.workloads import WORKLOAD
from queueing.api.wire import NameInPath
from queueing.model import notices
from queueing.model.access import Right
from queueing.service.agents import logs

router = APIRouter(tags=["Workloads"])

_HEADERS = {
    "Queueing-Attempt": "The attempt that was read",
    "Queueing-Offset": "The `after` of the next read",
    "Queueing-Complete": "`true` once the pod will print no more",
    "Queueing-Uid": "The workload's `uid`, which tells it from an earlier one of that name",
}


@router.get(
    f"{WORKLOAD}/logs",
    response_class=Response,
    responses={
        200: {
            "content": {"text/plain": {"schema": {"type": "string"}}},
            "headers": {name: {"description": text, "schema": {"type": "string"}} for name, text in _HEADERS.items()},
        }
    },
)
@needs(Right.READ_LOGS)
async def read_logs(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    attempt: Annotated[int | None, Query(ge=1, lt=2**31, description="By default the latest")] = None,
    pod: Annotated[int, Query(ge=0, lt=2**31, description="Its rank")] = 0,
    tail: Annotated[int | None, Query(ge=0, le=10**7, description="Only so many lines, from the end")] = None,
    after: Annotated[int, Query(ge=0, lt=2**62, description="Only what follows this `Queueing-Offset`")] = 0,
    wait: Seconds = 0,
) -> Response:
    """One pod's standard output and error. If there is nothing new and may be more, waits up to `wait` seconds."""
    query, deadline = logs.Query(attempt, pod, after, tail), asyncio.get_running_loop().time() + wait
    log = None if wait else await call(request, logs.read, namespace, name, query)
    if log is None:
        topics = [(namespace, name), *notice_topics(notices.of_logs(namespace, name))]
        with backend_of(request).watcher.watch(credential_of(request), topics, request.receive) as waiter:
            while True:
                log = await call(request, logs.read, namespace, name, query)
                if log.offset > after or log.is_complete or not await waiter.wait(deadline):
                    break
                query = query._replace(attempt=log.attempt)
    values = str(log.attempt), str(log.offset), str(log.is_complete).lower(), log.uid
    # The bytes are the command's own, so a browser must never take them for anything but text.
    headers = dict(zip(_HEADERS, values, strict=True)) | {
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(log.text, media_type="text/plain", headers=headers)
