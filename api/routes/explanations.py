"""The routes that explain why a workload waits, and list the workloads in a queue's line."""

import asyncio
from contextlib import nullcontext
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.openapi import returns
from queueing.api.routes.workloads import WORKLOAD
from queueing.api.wire import NameInPath, json_response
from queueing.model.access import Right
from queueing.model.config.manifest import Key
from queueing.service.scheduling import explanations

router = APIRouter(tags=["Explanations"])

# An estimate is all CPU, so several at once end no sooner. They would only take the threads that submissions need.
_estimate_slot = asyncio.Semaphore(1)

Offset = Annotated[int, Query(ge=0, le=10_000_000)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get(f"{WORKLOAD}/explain", responses=returns(schemas.Explanation))
@needs(Right.READ_QUEUES)
async def explain(request: Request, namespace: NameInPath, name: NameInPath, estimate: bool = True) -> Response:
    """Its place in line, what stands in its way on every flavor and, unless `estimate` is false, when it may start."""
    async with credential_of(request).database_slot, _estimate_slot if estimate else nullcontext():
        view = await backend_of(request).call(explanations.explain, namespace, name, caller_of(request), estimate)
    return json_response(view)


@router.get("/v1/clusterqueues/{name}/pending", responses=returns(schemas.PendingPage))
@needs(Right.READ_QUEUES)
async def pending_in_cluster_queue(
    request: Request, name: NameInPath, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Those that wait in line, in order. A token with namespaces gets its own, with their places in the whole line."""
    key = Key("ClusterQueue", "", name)
    items = await call(request, explanations.pending, key, offset, limit, caller_of(request))
    return json_response(schemas.PendingPage(items=items))


@router.get("/v1/namespaces/{namespace}/localqueues/{name}/pending", responses=returns(schemas.PendingPage))
@needs(Right.READ_QUEUES)
async def pending_in_local_queue(
    request: Request, namespace: NameInPath, name: NameInPath, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Those that wait in line, in order. Positions count within the LocalQueue."""
    key = Key("LocalQueue", namespace, name)
    items = await call(request, explanations.pending, key, offset, limit, caller_of(request))
    return json_response(schemas.PendingPage(items=items))
