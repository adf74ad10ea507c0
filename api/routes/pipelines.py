"""The routes of arrays, dependencies and reruns. Arrays and dependants are submitted like any workload."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.long_polling import notice_topics
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.routes.workloads import WORKLOAD, NameInQuery
from queueing.api.wire import MAX_WAIT_SECONDS, NameInPath, json_response
from queueing.manifests import Count, Strict, Text
from queueing.manifests.workloads.edit_form import ArrayEdit
from queueing.model import notices
from queueing.model.access import Right
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import Outcome
from queueing.service.pipelines import array_edits, arrays, graph, reruns
from queueing.service.workloads import lookups

router = APIRouter(tags=["Arrays and dependencies"])

_ARRAY = "/v1/namespaces/{namespace}/arrays/{name}"


class OfUid(Strict):
    uid: Annotated[Text, Field(max_length=64)] | None = Field(None, description="409 unless it has this uid")


class Rerun(OfUid):
    attempt: Count | None = Field(None, description="409 unless this was its last attempt, which makes a repeat safe")


class RerunElements(OfUid):
    outcomes: list[Outcome] = Field(
        [Outcome.FAILED], min_length=1, max_length=3, description="The elements that ended so run again"
    )


class ArrayPatch(OfUid, ArrayEdit):
    pass


@router.get("/v1/arrays", responses=returns(schemas.ArrayPage))
@needs(Right.READ_WORK)
async def list_arrays(
    request: Request,
    namespace: NameInQuery = None,
    owner: NameInQuery = None,
    unfinished: Annotated[bool, Query(description="Leave out those that have ended")] = False,
    limit: Annotated[int, Query(ge=1, le=100)] = 100,
    after: Annotated[str, Query(pattern=r"^[0-9]{1,18}$", description="The `next` of the page before")] = "0",
) -> Response:
    """In order of submission."""
    caller = caller_of(request)
    found = await call(request, arrays.page, caller, caller.narrowed(namespace), owner, unfinished, int(after), limit)
    return json_response(found)


@router.get(_ARRAY, responses=returns(schemas.Array))
@needs(Right.READ_WORK)
async def get_array(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    wait_for: Annotated[Literal["Finished"] | None, Query(alias="waitFor")] = None,
    timeout: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds")] = 30,
) -> Response:
    """With `waitFor`, answers when all its elements have ended, or when time is up."""
    caller = caller_of(request)
    if wait_for is None:
        return json_response(await call(request, arrays.get, (namespace, name), caller))
    deadline, topics = asyncio.get_running_loop().time() + timeout, notice_topics(notices.of_array(namespace, name))
    with backend_of(request).watcher.watch(credential_of(request), topics, request.receive) as waiter:
        is_waiting = True
        while (view := await call(request, arrays.get, (namespace, name), caller)).outcome is None and is_waiting:
            is_waiting = await waiter.wait(deadline)
        return json_response(view)


@router.patch(
    _ARRAY,
    responses=returns(schemas.Array),
    openapi_extra=takes(ArrayPatch, {"Limit": {"maxParallel": 5}, "Hold": {"active": False}}),
)
@needs(Right.SUBMIT)
async def patch_array(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Change its maxParallel, or edit every element that has not ended. None starts until all are edited."""
    body = await body_as(ArrayPatch, request, f"Changing array {namespace}/{name}")
    key, caller = (namespace, name), caller_of(request)
    return json_response(await call(request, array_edits.edit, key, body, Fence(body.uid), caller))


@router.post(f"{_ARRAY}/cancel", responses=returns(schemas.Array), openapi_extra=takes(OfUid, {"Any": {}}, False))
@needs(Right.SUBMIT)
async def cancel_array(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Cancel every element that has not finished. Running ones are first given their grace period."""
    body = await body_as(OfUid, request, f"Cancelling array {namespace}/{name}")
    return json_response(
        await call(request, arrays.cancel, (namespace, name), Fence(body.uid), caller_of(request), False)
    )


@router.delete(_ARRAY, responses=returns(schemas.Array))
@needs(Right.SUBMIT)
async def delete_array(
    request: Request, namespace: NameInPath, name: NameInPath, uid: Annotated[str | None, Query(max_length=64)] = None
) -> Response:
    """Cancel its elements and forget them. The array stays until the last is gone."""
    return json_response(await call(request, arrays.cancel, (namespace, name), Fence(uid), caller_of(request), True))


@router.post(
    f"{_ARRAY}/rerun", responses=returns(schemas.Array), openapi_extra=takes(RerunElements, {"Failed": {}}, False)
)
@needs(Right.SUBMIT)
async def rerun_array(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Run its failed elements again. 409 if it has none."""
    body = await body_as(RerunElements, request, f"Running array {namespace}/{name} again")
    key, caller = (namespace, name), caller_of(request)
    return json_response(await call(request, reruns.rerun_elements, key, body.outcomes, Fence(body.uid), caller))


@router.get(f"{_ARRAY}/dependencies", responses=returns(schemas.Dependencies))
@needs(Right.READ_WORK)
async def get_array_dependencies(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """What all its elements wait for. Each element lists its elementwise dependencies too."""
    return json_response(await call(request, lookups.dependencies_of, (namespace, name), True))


@router.get(f"{WORKLOAD}/dependencies", responses=returns(schemas.Dependencies))
@needs(Right.READ_WORK)
async def get_dependencies(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Everything in its `after`, and how each stands."""
    return json_response(await call(request, lookups.dependencies_of, (namespace, name), False))


@router.get(f"{_ARRAY}/pipeline", responses=returns(schemas.Pipeline))
@needs(Right.READ_WORK)
async def get_array_pipeline(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """The workloads and arrays that dependencies join it to, in both directions. At most 40, the nearest first."""
    return json_response(await call(request, graph.around, (namespace, name), True, caller_of(request)))


@router.get(f"{WORKLOAD}/pipeline", responses=returns(schemas.Pipeline))
@needs(Right.READ_WORK)
async def get_pipeline(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """The workloads and arrays that dependencies join it to, as for an array. An element stands for its array."""
    return json_response(await call(request, graph.around, (namespace, name), False, caller_of(request)))


@router.post(f"{WORKLOAD}/rerun", responses=returns(schemas.Workload), openapi_extra=takes(Rerun, {"Any": {}}, False))
@needs(Right.SUBMIT)
async def rerun_workload(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Put an ended workload at the back of its queue again. It waits for its dependencies anew."""
    body = await body_as(Rerun, request, f"Running workload {namespace}/{name} again")
    fence = Fence(body.uid, body.attempt)
    return json_response(await call(request, reruns.rerun_workload, (namespace, name), fence, caller_of(request)))
