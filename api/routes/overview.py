"""The figures that the web page draws."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of
from queueing.api.schemas import Answer
from queueing.api.wire import NAME_PATTERN, NameInPath, json_response
from queueing.manifests.selectors import read_label_selector
from queueing.model.access import Right
from queueing.model.config.rules import StopPolicy
from queueing.service.reporting import node_overview, overview

router = APIRouter(tags=["Overview"])

# However many browsers are open, most connections stay free for submissions.
_turn = asyncio.Semaphore(2)


class QuotaUse(Answer):
    """Numbers in natural units: cores, bytes, devices."""

    flavor: str
    resource: str
    used: float
    reserved: float = Field(description="The part of used that still waits for checks")
    borrowed: float = Field(description="The part of used beyond nominal, or beyond a cohort's effectiveTotal")
    borrowing_limit: float | None
    lending_limit: float | None


class QueueQuotaUse(QuotaUse):
    nominal: float


class CohortQuotaUse(QuotaUse):
    effective_total: float = Field(description="Its own nominal quota, plus that of everything below it")


class WorkloadCounts(Answer):
    pending: int
    reserved: int
    admitted: int
    evicting: int
    inactive: int


class QueueCounts(Answer):
    name: str
    stop_policy: StopPolicy
    workloads: WorkloadCounts
    oldest_pending_seconds: float | None


class QueueProblem(Answer):
    reason: str
    message: str


class ClusterQueueFigures(QueueCounts):
    cohort: str | None
    problem: QueueProblem | None = Field(description="Why it admits nothing")
    quotas: list[QueueQuotaUse]


class PastUse(Answer):
    weight: float
    average: dict[str, float] = Field(description="What it has held, by resource, decayed to now")
    weighted_usage: float | None = Field(description="The lowest goes first. Null at weight 0, which goes last")


class LocalQueueFigures(QueueCounts):
    namespace: str
    past_use: PastUse | None = Field(description="Under admission fair sharing")


class ClusterQueueOverview(ClusterQueueFigures):
    local_queues: list[LocalQueueFigures]


class CohortFigures(Answer):
    name: str
    parent: str | None
    quotas: list[CohortQuotaUse]


class Overview(Answer):
    cohorts: list[CohortFigures]
    cluster_queues: list[ClusterQueueFigures]


class DepthPoint(Answer):
    time: datetime
    pending: int
    reserved: int
    admitted: int
    evicting: int


class UsagePoint(Answer):
    time: datetime
    nominal: float = Field(description="Of the ClusterQueues; a cohort's own quota is not counted")
    used: float


class UsageSeries(Answer):
    flavor: str
    resource: str
    points: list[UsagePoint]


class Percentiles(Answer):
    workloads: int = Field(description="How many were first admitted")
    p50_seconds: float | None = Field(alias="p50Seconds")
    p95_seconds: float | None = Field(alias="p95Seconds")


class WaitPoint(Percentiles):
    time: datetime = Field(description="The start of the step")


class Waits(Percentiles):
    points: list[WaitPoint]


class OverviewHistory(Answer):
    start: datetime
    end: datetime
    step_seconds: int
    depth: list[DepthPoint]
    utilisation: list[UsageSeries]
    waits: Waits


class NodeFigures(Answer):
    """Numbers by resource, in natural units: cores, bytes, devices."""

    name: str
    state: node_overview.NodeState = Field(description="NotReady even if it is also cordoned")
    cordoned: bool
    flavors: list[str] = Field(description="Those that place pods on it")
    domain: dict[str, str] = Field(description="Its labels that are a level of some topology")
    pods: int
    allocatable: dict[str, float]
    allocated: dict[str, float]


class TopologyLevels(Answer):
    name: str
    levels: list[str] = Field(description="Node labels, from the widest down")


class NodesOverview(Answer):
    topologies: list[TopologyLevels]
    nodes: list[NodeFigures]


class OverviewCounts(Answer):
    nodes: int
    system_workloads: int


@router.get("/v1/overview", response_model=Overview)
@needs(Right.READ_QUEUES)
async def read_overview(request: Request) -> Response:
    """Every cohort and ClusterQueue that the token may see, with its quota, its use and its depth."""
    return await _figures(request, overview.everything)


@router.get("/v1/clusterqueues/{name}/overview", response_model=ClusterQueueOverview)
@needs(Right.READ_QUEUES)
async def read_cluster_queue_overview(request: Request, name: NameInPath) -> Response:
    """One ClusterQueue's figures, and those of its LocalQueues."""
    return await _figures(request, overview.of_queue, name)


@router.get("/v1/overview/history", response_model=OverviewHistory)
@needs(Right.READ_QUEUES)
async def read_overview_history(
    request: Request,
    period: overview.Period = "1h",
    cluster_queue: Annotated[str | None, Query(alias="clusterQueue", pattern=NAME_PATTERN)] = None,
) -> Response:
    """Depth and use at the last sample of each step, and the waits of the workloads first admitted in each step."""
    return await _figures(request, overview.history, period, cluster_queue)


@router.get("/v1/overview/nodes", response_model=NodesOverview)
@needs(Right.READ_QUEUES)
async def read_nodes_overview(
    request: Request, label_selector: Annotated[str, Query(alias="labelSelector", max_length=4096)] = ""
) -> Response:
    """Every node that the token may see, with its place in the topologies and how full it is."""
    return await _figures(request, node_overview.of_nodes, read_label_selector(label_selector))


@router.get("/v1/nodes/{name}/overview", response_model=NodeFigures)
@needs(Right.READ_QUEUES)
async def read_node_overview(request: Request, name: NameInPath) -> Response:
    """One node's figures."""
    return await _figures(request, node_overview.of_node, name)


@router.get("/v1/overview/counts", response_model=OverviewCounts)
@needs(Right.READ_QUEUES)
async def read_overview_counts(request: Request) -> Response:
    """How many nodes and SystemWorkloads the token may see."""
    # It reads only the catalog, so it waits for no turn.
    return json_response(await backend_of(request).call(node_overview.counts, caller_of(request)))


async def _figures(request: Request, use_case: Callable[..., object], *arguments: object) -> Response:
    # The token's turn comes first, so that one token's many requests do not all line up before another's.
    async with credential_of(request).turn, _turn:
        return json_response(await backend_of(request).call(use_case, *arguments, caller_of(request)))
