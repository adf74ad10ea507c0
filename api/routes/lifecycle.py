"""The routes that change one workload: reports from runners and admission checks, and users' commands."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.bodies import (
    Abandon,
    CheckReport,
    Ended,
    Fenced,
    Finish,
    Forceable,
    Heartbeat,
    OfAttempt,
    WorkloadPatch,
)
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.routes.workloads import WORKLOAD
from queueing.api.wire import NameInPath, json_response
from queueing.manifests import Name
from queueing.model.access import Caller, Right
from queueing.model.lifecycle import check_reports, commands, node_failures, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.workloads import edits
from queueing.service.workloads.changes import Change, Patch, Transition

Body = TypeVar("Body", bound=Fenced)

router = APIRouter(tags=["Lifecycle"])


class StoppedOnNode(OfAttempt):
    node: Name = Field(description="One of the admission's `failingNodes`")


async def _change(request: Request, namespace: str, name: str, action: Transition | Patch) -> Response:
    return json_response(await backend_of(request).change(Change(namespace, name, action, caller=caller_of(request))))


@router.post(
    f"{WORKLOAD}/finish",
    responses=returns(schemas.Workload),
    openapi_extra=takes(Finish, {"Done": {"attempt": 1}, "Cancel": {"outcome": "Cancelled"}}, required=False),
)
@needs(Right.SUBMIT)
async def finish(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """With `attempt`, its quota is free at once. Without, running work is first given its grace period."""
    body = await body_as(Finish, request, f"Finishing workload {namespace}/{name}")
    return await _change(request, namespace, name, body.transition(caller_of(request)))


@router.post(
    f"{WORKLOAD}/checks/{{check}}",
    responses=returns(schemas.Workload),
    openapi_extra=takes(CheckReport, {"Ready": {"state": "Ready", "flavor": "spot", "output": {"instance": "i-42"}}}),
)
@needs(Right.REPORT)
async def report_check(request: Request, namespace: NameInPath, name: NameInPath, check: NameInPath) -> Response:
    """409 if the variant holds no quota, as when it lost the race, is Evicting, or does not need the check."""
    caller_of(request).require_check(check)
    body = await body_as(CheckReport, request, f"Check {check} of workload {namespace}/{name}")
    # `service.workloads.changes` runs it under the workload's row lock. The first variant to be Ready is pinned.
    transition = partial(check_reports.report, report=body.report(check), fence=body.fence)
    return await _change(request, namespace, name, transition)


@router.post(
    f"{WORKLOAD}/stopped",
    responses=returns(schemas.Workload),
    openapi_extra=takes(StoppedOnNode, {"Stopped": {"attempt": 1, "node": "rack-1-a"}}),
)
@needs(Right.SUBMIT)
async def report_stopped(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """The attempt's pods on a failing node have stopped, so they can be replaced. 409 if the node is not failing."""
    body = await body_as(StoppedOnNode, request, f"The stopped call on workload {namespace}/{name}")
    return await _change(
        request, namespace, name, partial(node_failures.report_stopped, fence=body.fence, node=body.node)
    )


@router.patch(
    WORKLOAD,
    responses=returns(schemas.Workload),
    openapi_extra=takes(
        WorkloadPatch,
        {
            "Priority": {"priority": 100},
            "Size": {"count": 2, "requests": {"cpu": "1"}},
            "Time": {"maximumExecutionTimeSeconds": 7200},
            "Pods": {"reclaimablePods": {"main": 2}},
        },
    ),
)
@needs(Right.SUBMIT)
async def patch_workload(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Change its priority, labels or time limit, or give back pods early. While it waits, also its size and its queue.

    All of it applies, or none. A waiting workload that moves, or asks for more, goes to the back of the line.
    """
    body = await body_as(WorkloadPatch, request, f"Changing workload {namespace}/{name}")
    patch = Patch(body.fence, body.priority, body.labels, body.reclaimable_pods)
    if body.edits_anything:
        return json_response(await call(request, edits.edit, namespace, name, body, patch, caller_of(request)))
    return await _change(request, namespace, name, patch)


@router.delete(WORKLOAD, responses=returns(schemas.Workload), openapi_extra=takes(Forceable, {"Any": {}}, False))
@needs(Right.SUBMIT)
async def delete_workload(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    uid: Annotated[str | None, Query(max_length=64)] = None,
    force: Annotated[bool, Query(description="For admins: do not wait for the work to stop")] = False,
) -> Response:
    """Cancel it and forget it. Running work with a grace period stays, as Evicting, until it has stopped."""
    body = await body_as(Forceable, request, f"Deleting workload {namespace}/{name}")
    fence = Fence(uid or body.uid, body.attempt, body.reservation, body.runner)
    if force := force or body.force:
        caller_of(request).require(Right.FORCE)
    return await _change(request, namespace, name, partial(commands.delete, fence=fence, force=force))


def _deactivation(body: Forceable, caller: Caller) -> Transition:
    if body.force:
        caller.require(Right.FORCE)
    return partial(commands.deactivate, fence=body.fence, caller=caller, force=body.force)


def _add_route(
    verb: str, model: type[Body], transition: Callable[[Body, Caller], Transition], description: str
) -> None:
    @needs(Right.SUBMIT)
    async def route(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
        body = await body_as(model, request, f"The {verb} call on workload {namespace}/{name}")
        return await _change(request, namespace, name, transition(body, caller_of(request)))

    examples = {"attempt": 1, "runner": "node-7/4242"}
    required = {name: value for name, value in examples.items() if model.model_fields[name].is_required()}
    router.add_api_route(
        f"{WORKLOAD}/{verb}",
        route,
        methods=["POST"],
        name=verb,
        description=description,
        responses=returns(schemas.Workload),
        openapi_extra=takes(model, {verb: required}, required=bool(required)),
    )


_add_route(
    "heartbeat",
    Heartbeat,
    lambda body, _: partial(
        runner_reports.heartbeat,
        fence=body.fence,
        stopping=body.stopping,
        sent_at=body.sent_at,
        checkpointed_at=body.checkpointed_at,
    ),
    "Renew the lease. An answer that says Evicting means: stop, and release.",
)
_add_route(
    "ready", OfAttempt, lambda body, _: partial(runner_reports.ready, fence=body.fence), "The attempt has started."
)
_add_route(
    "release",
    Ended,
    lambda body, _: partial(runner_reports.release, fence=body.fence, ended_at=body.ended_at),
    "The attempt has stopped after an eviction, so its quota is free.",
)
_add_route(
    "requeue",
    Ended,
    lambda body, _: partial(runner_reports.requeue, fence=body.fence, ended_at=body.ended_at),
    "The attempt lost its machine, and the workload must wait again.",
)
_add_route(
    "abandon",
    Abandon,
    lambda body, _: partial(runner_reports.abandon, fence=body.fence, ended_at=body.ended_at),
    "The runner is gone, and nothing of its work is left. The workload is treated as if its lease had expired.",
)
_add_route("deactivate", Forceable, _deactivation, "Take it out of the queue, evicting it if it runs.")
_add_route(
    "activate",
    Fenced,
    lambda body, caller: partial(commands.activate, fence=body.fence, caller=caller),
    "Put it back in its old place, and forget rejections. Only an admin may undo an admin's deactivation.",
)
