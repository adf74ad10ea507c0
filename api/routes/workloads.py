"""The routes that get and list workloads. A get can wait for a state."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.openapi import returns
from queueing.api.wire import MAX_WAIT_SECONDS, NAME_PATTERN, NameInPath, json_response
from queueing.manifests import read_label_selector
from queueing.model.access import Right
from queueing.model.states import State, StateOrOutcome
from queueing.service.pipelines import arrays
from queueing.service.workloads import lookups
from queueing.service.workloads.views import workload_for
from queueing.store.workloads.listing import Filter

router = APIRouter(tags=["Workloads"])

WORKLOAD = "/v1/namespaces/{namespace}/workloads/{name}"
NameInQuery = Annotated[str | None, Query(pattern=NAME_PATTERN)]
ClusterQueueInQuery = Annotated[str | None, Query(alias="clusterQueue", pattern=NAME_PATTERN)]


@router.get(WORKLOAD, responses=returns(schemas.Workload))
@needs(Right.READ_WORK)
async def get_workload(
    request: Request,
    namespace: NameInPath,
    name: NameInPath,
    wait_for: Annotated[State | None, Query(alias="waitFor")] = None,
    attempt: Annotated[
        int | None, Query(ge=1, description="With `waitFor`: also answer once this attempt is not live")
    ] = None,
    timeout: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds")] = 30,
) -> Response:
    """With `waitFor`, answers when the workload is in that state, Finished or Inactive, or when time is up."""
    backend, caller = backend_of(request), caller_of(request)
    if wait_for is None:
        return json_response(workload_for(caller, await backend.get((namespace, name))))
    deadline = asyncio.get_running_loop().time() + timeout
    with backend.watcher.watch(credential_of(request), [(namespace, name)], request.receive) as waiter:
        while True:
            view = workload_for(caller, await backend.get((namespace, name)))
            if view.state in (wait_for, State.FINISHED, State.INACTIVE):
                return json_response(view)
            if attempt is not None and (view.admission is None or view.admission.attempt != attempt):
                return json_response(view)
            if not await waiter.wait(deadline):
                return json_response(view)


@router.get("/v1/workloads", responses=returns(schemas.WorkloadPage))
@needs(Right.READ_WORK)
async def list_workloads(
    request: Request,
    namespace: NameInQuery = None,
    queue: NameInQuery = None,
    cluster_queue: ClusterQueueInQuery = None,
    state: Annotated[
        list[StateOrOutcome] | None, Query(description="Repeatable. An outcome means the finished ones that have it")
    ] = None,
    owner: NameInQuery = None,
    label_selector: Annotated[str, Query(alias="labelSelector", max_length=4096, examples=["team=vision"])] = "",
    name_contains: Annotated[str, Query(alias="nameContains", pattern=r"^[^\x00]{0,253}$")] = "",
    fold_arrays: Annotated[
        bool, Query(alias="foldArrays", description="List an array, with its `counts`, in place of its elements")
    ] = False,
    order: Literal["oldest", "newest"] = "oldest",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str, Query(pattern=r"^[0-9]{1,18}$", description="The `next` of the page before")] = "0",
) -> Response:
    """In order of submission, or with `order=newest` the other way round."""
    caller, labels = caller_of(request), read_label_selector(label_selector)
    namespaces = caller.narrowed(namespace)
    filter = Filter(
        namespaces, queue, cluster_queue, frozenset(state or ()), owner, labels, name_contains, order == "newest"
    )
    if fold_arrays:
        views, last = await call(request, arrays.folded_page, caller, filter, int(after), limit)
    else:
        views, last = await call(request, lookups.page, filter, int(after), limit)
    items = [workload_for(caller, view) for view in views]
    return json_response(schemas.WorkloadPage(items=items, next=str(last) if last else None))
