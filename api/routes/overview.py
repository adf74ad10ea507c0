"""The routes that return the figures that the web page draws."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of
from queueing.api.openapi import returns
from queueing.api.routes.workloads import ClusterQueueInQuery
from queueing.api.wire import NameInPath, json_response
from queueing.manifests.selectors import read_label_selector
from queueing.model.access import Right
from queueing.service.reporting import node_overview, overview

router = APIRouter(tags=["Overview"])

# However many browsers are open, most connections stay free for submissions.
_report_slots = asyncio.Semaphore(2)


@router.get("/v1/overview", responses=returns(schemas.Overview))
@needs(Right.READ_QUEUES)
async def read_overview(request: Request) -> Response:
    """Every cohort and ClusterQueue that the token may see, with its quota, its use and its depth."""
    return await _figures(request, overview.everything)


@router.get("/v1/clusterqueues/{name}/overview", responses=returns(schemas.ClusterQueueOverview))
@needs(Right.READ_QUEUES)
async def read_cluster_queue_overview(request: Request, name: NameInPath) -> Response:
    """One ClusterQueue's figures, and those of its LocalQueues."""
    return await _figures(request, overview.of_queue, name)


@router.get("/v1/overview/history", responses=returns(schemas.OverviewHistory))
@needs(Right.READ_QUEUES)
async def read_overview_history(
    request: Request,
    period: overview.Period = "1h",
    cluster_queue: ClusterQueueInQuery = None,
) -> Response:
    """Depth and use at the last sample of each step, and the waits of the workloads first admitted in each step."""
    return await _figures(request, overview.history, period, cluster_queue)


@router.get("/v1/overview/nodes", responses=returns(schemas.NodesOverview))
@needs(Right.READ_QUEUES)
async def read_nodes_overview(
    request: Request, label_selector: Annotated[str, Query(alias="labelSelector", max_length=4096)] = ""
) -> Response:
    """Every node that the token may see, with its place in the topologies and how full it is."""
    return await _figures(request, node_overview.of_nodes, read_label_selector(label_selector))


@router.get("/v1/nodes/{name}/overview", responses=returns(schemas.NodeFigures))
@needs(Right.READ_QUEUES)
async def read_node_overview(request: Request, name: NameInPath) -> Response:
    """One node's figures."""
    return await _figures(request, node_overview.of_node, name)


@router.get("/v1/overview/counts", responses=returns(schemas.OverviewCounts))
@needs(Right.READ_QUEUES)
async def read_overview_counts(request: Request) -> Response:
    """How many nodes and SystemWorkloads the token may see."""
    # It reads only the catalog, so it needs no slot.
    return json_response(await backend_of(request).call(node_overview.counts, caller_of(request)))


async def _figures(request: Request, use_case: Callable[..., object], *arguments: object) -> Response:
    # The token's slot is taken first, so that one token's many requests do not all line up before another's.
    async with credential_of(request).database_slot, _report_slots:
        return json_response(await backend_of(request).call(use_case, *arguments, caller_of(request)))
