"""The route that reports resource-hours used, for chargeback."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of
from queueing.api.openapi import returns
from queueing.api.routes.workloads import ClusterQueueInQuery, NameInQuery
from queueing.api.wire import json_response
from queueing.manifests.usage_query import read_time
from queueing.model.access import Right
from queueing.service.reporting import usage

router = APIRouter(tags=["Usage"])

# A report may scan the whole ledger, so one runs at a time, and the other connections stay free for submissions.
report_slot = asyncio.Semaphore(1)
_TIME = "A date or an RFC 3339 time"
Since = Annotated[str | None, Query(max_length=64, description=f"{_TIME}; by default the month's start")]
Until = Annotated[str | None, Query(max_length=64, description=f"{_TIME}, left out; by default now")]


@router.get("/v1/usage", responses=returns(schemas.Usage))
@needs(Right.READ_QUEUES)
async def read_usage(
    request: Request,
    by: Annotated[
        str, Query(max_length=400, description="namespace, owner, queue, cluster-queue or label=KEY")
    ] = "namespace",
    since: Since = None,
    until: Until = None,
    namespace: NameInQuery = None,
    cluster_queue: ClusterQueueInQuery = None,
) -> Response:
    """Resource-hours from admission to release, running work included, clipped to the window."""
    asked = by, read_time("since", since), read_time("until", until), caller_of(request).narrowed(namespace)
    # The token's slot is taken first, so that one token's many requests do not all line up before another's.
    async with credential_of(request).database_slot, report_slot:
        return json_response(await backend_of(request).call(usage.usage, *asked, cluster_queue))
