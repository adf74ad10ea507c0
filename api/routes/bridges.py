"""The routes of Kubernetes bridges. A bridge's token reaches nothing else."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call, change_all
from queueing.api.bodies import MAX_FLAVORS, MAX_NAMESPACES, ReclaimablePods
from queueing.api.errors import problem
from queueing.api.long_polling import topics_of
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as, parsed
from queueing.api.wire import json_response
from queueing.manifests import Companions, Count, Name, Strict, Text, read_model, read_value
from queueing.manifests.fields import ShortName
from queueing.manifests.workloads.gated_jobs import read_gated
from queueing.model.access import Right
from queueing.model.errors import QueueingError
from queueing.model.kubernetes import MAX_ITEMS, POLL_SECONDS, Action, JobRef, KubernetesWork
from queueing.model.lifecycle import bridge_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import Outcome
from queueing.service.bridges import nodes, registration, workloads
from queueing.service.bridges.registration import Calling
from queueing.service.config.companions import stored_companions
from queueing.service.pipelines import submitting
from queueing.service.workloads import changes, events, submissions

router = APIRouter(tags=["Bridges"])

_BRIDGE = "/v1/bridges/{name}"
_EXAMPLE = {"cluster": "5b0c6f0e-3c1d-4a58-9d57-0f6f2f3f8a11"}
_EVENTS_AT_ONCE = 1000
BridgeName = Annotated[str, Path(pattern=r"^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$")]
Word = Annotated[str, Field(pattern=r"^[-A-Za-z0-9]{1,64}$")]


class OfCluster(Strict):
    cluster: Name = Field(description="The uid of the cluster's namespace kube-system")

    def calling(self, request: Request, name: str) -> Calling:
        return Calling(name, self.cluster, caller_of(request))


class BridgeRegistration(OfCluster):
    flavors: list[Name] = Field([], max_length=MAX_FLAVORS, description="The flavors that are in its cluster")
    namespaces: list[ShortName] = Field([], max_length=MAX_NAMESPACES, description="Those whose Jobs it creates")


class ChangesQuestion(OfCluster):
    after: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = Field(
        None, description="The `cursor` of the last answer"
    )
    wait: float = Field(0, ge=0, le=POLL_SECONDS)


class OfWorkload(Strict):
    namespace: ShortName
    name: Name


class Lookups(OfCluster):
    items: list[OfWorkload] = Field(max_length=MAX_ITEMS, fail_fast=True)


class SummaryQuestion(OfCluster, OfWorkload):
    pass


class ClusterJob(Strict):
    kind: Word
    namespace: ShortName
    name: Name
    uid: Word

    @property
    def ref(self) -> JobRef:
        return JobRef(self.kind, self.namespace, self.name, self.uid)


class GatedJob(OfWorkload):
    job: ClusterJob
    digest: Word
    manifest: dict[str, Any]
    runtime: dict[str, Any] | None = Field(None, description="With a TrainJob: the one that it names")


class GatedJobs(OfCluster):
    items: list[GatedJob] = Field(max_length=MAX_ITEMS, fail_fast=True)


class JobReport(OfWorkload):
    uid: Word
    attempt: Count | None = None
    action: Action
    job: ClusterJob | None = Field(None, description="With Claim and Finish")
    outcome: Outcome | None = None
    message: Annotated[Text, Field(max_length=1024)] | None = None
    reclaimable_pods: ReclaimablePods = Field({}, description="With Reclaim")

    def change(self, calling: Calling) -> changes.Change:
        job, fence = self.job.ref if self.job else None, Fence(self.uid, self.attempt)
        report = bridge_reports.Report(
            calling.name, self.action, fence, job, self.outcome, self.message, self.reclaimable_pods
        )
        transition = partial(bridge_reports.take, report=report)
        return changes.Change(self.namespace, self.name, transition, wants_view=False, caller=calling.caller)


class JobReports(OfCluster):
    items: list[JobReport] = Field(max_length=MAX_ITEMS, fail_fast=True)


class ClusterNodes(OfCluster):
    items: list[dict[str, Any]] = Field(fail_fast=True)


_NO_ITEMS: dict[str, Any] = {"None": _EXAMPLE | {"items": []}}


@router.get("/v1/bridges", responses=returns(schemas.BridgeList))
@needs(Right.ADMINISTER)
async def list_bridges(request: Request) -> Response:
    """By name."""
    return json_response(schemas.BridgeList(items=await call(request, registration.every)))


@router.put(_BRIDGE, responses=returns(schemas.Bridge), openapi_extra=takes(BridgeRegistration, {"Gate": _EXAMPLE}))
@needs(Right.RUN_JOBS)
async def register_bridge(request: Request, name: BridgeName) -> Response:
    """Say what it serves. 409 if another cluster has the name, or another bridge has the cluster or a flavor."""
    body = await body_as(BridgeRegistration, request, f"Bridge {name}")
    calling = body.calling(request, name)
    return json_response(await call(request, registration.register, calling, body.flavors, body.namespaces))


@router.delete(_BRIDGE, responses=returns(schemas.Bridge))
@needs(Right.ADMINISTER)
async def unregister_bridge(request: Request, name: BridgeName) -> Response:
    """Free its name and its flavors. 409 while it has unfinished workloads."""
    return json_response(await call(request, registration.unregister, name))


@router.post(
    f"{_BRIDGE}/changes",
    responses=returns(schemas.BridgeChanges),
    openapi_extra=takes(ChangesQuestion, {"All": _EXAMPLE}),
)
@needs(Right.RUN_JOBS)
async def bridge_changes(request: Request, name: BridgeName) -> Response:
    """The workloads that have changed after the cursor, or without one all that are unfinished.

    A bridge that has not asked for 30 s is silent, and gets 409 with the `reason` `NotRegistered`.
    """
    body = await body_as(ChangesQuestion, request, f"Bridge {name}")
    calling, watcher = body.calling(request, name), backend_of(request).watcher
    calling.require_own_name()
    extent, names = await watcher.extent(), None
    cursor = extent.head
    if body.after is not None:
        events.refuse_if_trimmed(cursor := int(body.after), extent)
        namespaces, deadline = calling.caller.namespaces, asyncio.get_running_loop().time() + body.wait
        with watcher.watch(credential_of(request), topics_of(namespaces), request.receive) as waiter:
            entries, cursor = await watcher.follow(waiter, cursor, _EVENTS_AT_ONCE, namespaces, deadline)
        names = dict.fromkeys((each.namespace, each.name) for each in entries)
    found = await call(request, workloads.changed, calling, names)
    items = [schemas.WorkloadName(namespace=each[0], name=each[1]) for each in found]
    return json_response(schemas.BridgeChanges(items=items, cursor=str(cursor)))


@router.post(f"{_BRIDGE}/lookups", responses=returns(schemas.BridgeWorkloads), openapi_extra=takes(Lookups, _NO_ITEMS))
@needs(Right.RUN_JOBS)
async def bridge_lookups(request: Request, name: BridgeName) -> Response:
    """A dispatched workload is the bridge's only while it is Admitted or Evicting on one of its flavors."""
    body = await body_as(Lookups, request, f"Bridge {name}")
    names = [(each.namespace, each.name) for each in body.items]
    found = await call(request, workloads.look_up, body.calling(request, name), names)
    return json_response(schemas.BridgeWorkloads(items=found))


@router.post(
    f"{_BRIDGE}/submissions", responses=returns(schemas.BatchResults), openapi_extra=takes(GatedJobs, _NO_ITEMS)
)
@needs(Right.RUN_JOBS)
async def bridge_submissions(request: Request, name: BridgeName) -> Response:
    """Submit a workload for each Job, within the limits on submitters. Safe to repeat.

    An item gets 410 if a workload with its name and its `digest` was removed in the last 30 days.
    """

    def read_one(item: GatedJob) -> submissions.Named | QueueingError:
        try:
            work = KubernetesWork(name, item.job.ref, item.digest)
            submission = read_gated(item.manifest, item.namespace, item.name, work, companions, item.runtime)
            return submissions.named(submission, caller=caller_of(request))
        except QueueingError as error:
            return error

    def read(data: bytes) -> tuple[GatedJobs, list[submissions.Named | QueueingError]]:
        body = read_model(GatedJobs, read_value(data), f"Bridge {name}")
        return body, [read_one(each) for each in body.items]

    companions = Companions(await call(request, stored_companions))
    body, items = await parsed(request, read)
    keys = [(each.namespace, each.name, each.digest) for each in body.items]
    gone = await call(request, workloads.refuse_removed, body.calling(request, name), keys)
    items = [gone.get(key, item) for key, item in zip(keys, items, strict=True)]
    accepted = [each for each in items if isinstance(each, submissions.Named)]
    stored = iter(await call(request, submitting.submit, accepted) if accepted else ())
    return _results(body.items, [each if isinstance(each, QueueingError) else next(stored) for each in items])


@router.post(f"{_BRIDGE}/reports", responses=returns(schemas.BatchResults), openapi_extra=takes(JobReports, _NO_ITEMS))
@needs(Right.RUN_JOBS)
async def report_jobs(request: Request, name: BridgeName) -> Response:
    """A report about an attempt that is no longer live gets 409."""
    body = await body_as(JobReports, request, f"Bridge {name}")
    await call(request, workloads.require_registered, calling := body.calling(request, name))
    return _results(body.items, await change_all(request, [each.change(calling) for each in body.items]))


@router.post(
    f"{_BRIDGE}/summary",
    responses=returns(schemas.BridgeSummary),
    openapi_extra=takes(SummaryQuestion, {"One": _EXAMPLE | {"namespace": "default", "name": "job-train-1a2b3c4d"}}),
)
@needs(Right.RUN_JOBS)
async def bridge_summary(request: Request, name: BridgeName) -> Response:
    """Why one of its workloads waits, as a token of that workload's namespace would be told."""
    body = await body_as(SummaryQuestion, request, f"Bridge {name}")
    summary = await call(request, workloads.explain, body.calling(request, name), (body.namespace, body.name))
    return json_response(schemas.BridgeSummary(summary=summary))


@router.put(f"{_BRIDGE}/nodes", responses=returns(schemas.MirroredNodes), openapi_extra=takes(ClusterNodes, _NO_ITEMS))
@needs(Right.RUN_JOBS)
async def mirror_nodes(request: Request, name: BridgeName) -> Response:
    """Replace the bridge's Nodes with those of these that belong to its flavors."""

    def read(data: bytes) -> tuple[ClusterNodes, nodes.Nodes]:
        body = read_model(ClusterNodes, read_value(data), f"Bridge {name}")
        return body, nodes.read(name, body.items)

    body, found = await parsed(request, read)
    return json_response(await call(request, nodes.mirror, body.calling(request, name), found))


def _results(items: Sequence[OfWorkload], outcomes: Sequence[object]) -> Response:
    results = [schemas.ItemResult(status=200, namespace=each.namespace, name=each.name) for each in items]
    for result, outcome in zip(results, outcomes, strict=True):
        if isinstance(outcome, QueueingError):
            result.status, result.error = outcome.status, problem(outcome)
    return json_response(schemas.BatchResults(results=results))
