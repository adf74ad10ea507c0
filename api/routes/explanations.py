"""Why workloads wait."""

import asyncio
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.routes.workloads import WORKLOAD
from queueing.api.schemas import Answer
from queueing.api.wire import NameInPath, json_response
from queueing.model.access import Right
from queueing.model.config.manifest import Key
from queueing.model.states import State
from queueing.service.scheduling import explanations

router = APIRouter(tags=["Explanations"])

# An estimate is all CPU, so several at once end no sooner. They would only take the threads that submissions need.
_turn = asyncio.Semaphore(1)

Offset = Annotated[int, Query(ge=0, le=10_000_000)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Blocker(Answer):
    reason: str
    message: str
    variant: str | None = None
    pod_set: str | None = None
    flavor: str | None = None
    resource: str | None = None
    check: str | None = None
    requested: str | None = None
    available: str | None = None
    maximum: str | None = Field(None, description="The most that its queue could ever have, or that one node has")
    limit: dict[str, str] | None = Field(None, description="The limit that binds: type, kind, name and amount")
    preemption: str | None = Field(None, description="Why it takes no victims")
    used_by: list[dict[str, str]] = Field([], description="The ClusterQueues that use the most")
    used_by_others: str | None = Field(None, description="By the ClusterQueues that the token may not see, together")
    holders: list[dict[str, Any]] = Field([], description="Some of the workloads that hold the quota")
    nodes: dict[str, int] = Field({}, description="How many of the flavor's nodes fail for which reason, or have room")
    unmet_terms: list[str] = Field([], description="The affinity terms that no placement met")
    budget: str | None = None
    requested_hours: float | None = Field(None, description="What its time limit costs the budget")
    available_hours: float | None = Field(None, description="What the budget has left for it")
    reserved_hours: float | None = Field(None, description="What the budget keeps besides, for a Backfill reservation")
    until: datetime | None = Field(None, description="When the budget's period ends, or the reservation is due")


class EstimatedStart(Answer):
    time: datetime
    basis: str = Field(description="TimeLimits or PastRunTimes")


class NoEstimate(Answer):
    reason: str
    message: str


class Explanation(Answer):
    namespace: str
    name: str
    state: State
    cluster_queue: str
    position: int | None = Field(description="In its ClusterQueue's line, from 1")
    summary: str
    blockers: list[Blocker]
    estimated_start: EstimatedStart | None
    no_estimate: NoEstimate | None = Field(description="Why estimatedStart is null")


class PendingWorkload(Answer):
    position: int
    namespace: str
    name: str
    queue: str
    priority: int
    aged_priority: int | None = Field(description="What it stands in line with, once ageing has raised it")
    created_at: datetime


class PendingPage(Answer):
    items: list[PendingWorkload]


@router.get(f"{WORKLOAD}/explain", response_model=Explanation)
@needs(Right.READ_QUEUES)
async def explain(request: Request, namespace: NameInPath, name: NameInPath, estimate: bool = True) -> Response:
    """Its place in line, what stands in its way on every flavor and, unless `estimate` is false, when it may start."""
    async with credential_of(request).turn, _turn if estimate else nullcontext():
        view = await backend_of(request).call(explanations.explain, namespace, name, caller_of(request), estimate)
    return json_response(view)


@router.get("/v1/clusterqueues/{name}/pending", response_model=PendingPage)
@needs(Right.READ_QUEUES)
async def pending_in_cluster_queue(
    request: Request, name: NameInPath, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Those that wait in line, in order. A token with namespaces gets its own, with their places in the whole line."""
    key = Key("ClusterQueue", "", name)
    return json_response({"items": await call(request, explanations.pending, key, offset, limit, caller_of(request))})


@router.get("/v1/namespaces/{namespace}/localqueues/{name}/pending", response_model=PendingPage)
@needs(Right.READ_QUEUES)
async def pending_in_local_queue(
    request: Request, namespace: NameInPath, name: NameInPath, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Those that wait in line, in order. Positions count within the LocalQueue."""
    key = Key("LocalQueue", namespace, name)
    return json_response({"items": await call(request, explanations.pending, key, offset, limit, caller_of(request))})
