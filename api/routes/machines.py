"""The routes of provisioners. With these four and the check's report, a program can serve a provisioner's check."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.long_polling import notice_topics
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.routes.events import Seconds
from queueing.api.wire import NameInPath, json_response
from queueing.manifests import Count, Name, Strict
from queueing.model import notices
from queueing.model.access import Right
from queueing.model.errors import Unavailable
from queueing.model.provisioning import Creation
from queueing.service.agents import machines

router = APIRouter(tags=["Provisioners"])

_MACHINES = "/v1/admissionchecks/{check}/machines"
_MACHINE = f"{_MACHINES}/{{name}}"


class MachineRequest(Strict):
    provisioner: Name = Field(description="A random id that the provisioner keeps over restarts")
    namespace: Name
    workload: Name
    reservation: Annotated[int, Field(ge=1, lt=2**63)]
    pod_set: Name
    pod: Count = Field(0, description="Its number within the pod set")


class MachinePatch(Strict):
    creation: Literal["Succeeded", "Failed"]


_EXAMPLE = {"provisioner": "k3f9x2", "namespace": "default", "workload": "train", "reservation": 7, "podSet": "main"}


@router.get(_MACHINES, responses=returns(schemas.MachineList))
@needs(Right.REPORT)
async def list_machines(
    request: Request,
    check: NameInPath,
    after: Annotated[str | None, Query(max_length=64, description="The `revision` of the last answer")] = None,
    wait: Seconds = 0,
) -> Response:
    """The reservations that wait for the check, and its machines. If nothing is new, waits up to `wait` seconds."""
    caller_of(request).require_check(check)
    deadline, topics = asyncio.get_running_loop().time() + wait, notice_topics(notices.of_check(check))
    with backend_of(request).watcher.watch(credential_of(request), topics, request.receive) as waiter:
        may_wait = wait > 0
        while True:
            found = await call(request, machines.listing, check, caller_of(request))
            if found.revision != after or not may_wait:
                return json_response(found)
            # It is read again when the time is up too, since the answer says how many seconds are left.
            may_wait = await waiter.wait(deadline)


@router.post(
    _MACHINES,
    status_code=201,
    responses=returns(schemas.NewMachine, 201),
    openapi_extra=takes(MachineRequest, {"Record": _EXAMPLE}),
)
@needs(Right.REPORT)
async def record_machine(request: Request, check: NameInPath) -> Response:
    """Call it before creating the machine. 409 if the pod has one, or its reservation does not wait for one."""
    caller_of(request).require_check(check)
    body = await body_as(MachineRequest, request, f"A machine of check {check}")
    pod = machines.Pod(body.namespace, body.workload, body.reservation, body.pod_set, body.pod)
    machine = await call(request, machines.record, check, pod, body.provisioner, caller_of(request))
    response = json_response(machine, 201)
    response.headers["Cache-Control"] = "no-store"
    return response


@router.patch(
    _MACHINE,
    responses=returns(schemas.ProvisionedMachine),
    openapi_extra=takes(MachinePatch, {"Created": {"creation": "Succeeded"}}),
)
@needs(Right.REPORT)
async def patch_machine(request: Request, check: NameInPath, name: NameInPath) -> Response:
    """Say that its creation has ended. The first result stands."""
    caller_of(request).require_check(check)
    body = await body_as(MachinePatch, request, f"Machine {name}")
    creation = Creation(body.creation)
    return json_response(await call(request, machines.end_creation, check, name, creation, caller_of(request)))


@router.delete(_MACHINE, responses=returns(schemas.ProvisionedMachine))
@needs(Right.REPORT)
async def forget_machine(request: Request, check: NameInPath, name: NameInPath) -> Response:
    """Call it after destroying the machine. Its Node and its token go too. 409 while it is wanted."""
    caller_of(request).require_check(check)
    machine = await call(request, machines.forget, check, name, caller_of(request))
    with suppress(Unavailable):  # The token is revoked all the same.
        await backend_of(request).token_cache.catch_up()
    return json_response(machine)
