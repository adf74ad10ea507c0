"""The routes that report what work on agents really uses."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.openapi import returns
from queueing.api.routes.usage import Since, Until, report_slot
from queueing.api.routes.workloads import WORKLOAD, ClusterQueueInQuery, NameInQuery
from queueing.api.wire import NameInPath, json_response
from queueing.manifests.fields import MAX_SECONDS
from queueing.manifests.usage_query import read_time
from queueing.model.access import Right
from queueing.model.measurements import IDLE_SECONDS
from queueing.service.reporting import measured
from queueing.store.reporting.measured import Filter

router = APIRouter(tags=["Usage"])


@router.get("/v1/usage/measured", responses=returns(schemas.MeasuredUsage))
@needs(Right.READ_QUEUES)
async def read_measured_usage(
    request: Request,
    by: Annotated[
        str, Query(max_length=400, description="namespace, owner, queue, cluster-queue or workload")
    ] = "namespace",
    since: Since = None,
    until: Until = None,
    namespace: NameInQuery = None,
    owner: NameInQuery = None,
    cluster_queue: ClusterQueueInQuery = None,
    sort: Annotated[
        Literal["gpu", "cpu", "memory"], Query(description="Workloads that left most of it unused come first")
    ] = "gpu",
    limit: Annotated[int, Query(ge=1, le=1000, description="Of workloads")] = 100,
) -> Response:
    """The hours that commands on agents asked for and really used, in whole days."""
    window = read_time("since", since), read_time("until", until)
    filter = Filter(caller_of(request).narrowed(namespace), owner, cluster_queue)
    async with credential_of(request).database_slot, report_slot:
        return json_response(await backend_of(request).call(measured.usage, by, *window, filter, sort, limit))


@router.get("/v1/usage/idle-gpus", responses=returns(schemas.IdleGpus))
@needs(Right.READ_QUEUES)
async def list_idle_gpus(
    request: Request,
    idle_seconds: Annotated[
        float, Query(alias="idleSeconds", ge=0, le=MAX_SECONDS, description="At least this long")
    ] = IDLE_SECONDS,
    namespace: NameInQuery = None,
    owner: NameInQuery = None,
    cluster_queue: ClusterQueueInQuery = None,
) -> Response:
    """The running workloads that hold GPUs and leave some of them idle."""
    filter = Filter(caller_of(request).narrowed(namespace), owner, cluster_queue)
    async with credential_of(request).database_slot, report_slot:
        return json_response(await backend_of(request).call(measured.idle_gpus, idle_seconds, filter))


@router.get(f"{WORKLOAD}/measurements", responses=returns(schemas.Measurements))
@needs(Right.READ_WORK)
async def read_measurements(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    attempt: Annotated[int | None, Query(ge=1, lt=2**31, description="By default the latest")] = None,
) -> Response:
    """What a workload asked for and really used: in all, and by the pods of one attempt."""
    return json_response(await call(request, measured.of_workload, namespace, name, attempt))
