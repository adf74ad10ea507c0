"""The routes that cordon and drain nodes, and that repair anti-affinity violations.

Nodes are read and deleted like any other configuration. A repair report names workloads of every namespace, so it is
for admins.
"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import call
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.wire import NameInPath, json_response
from queueing.manifests import Strict
from queueing.model.access import Right
from queueing.model.config.manifest import Key
from queueing.model.errors import NotFound
from queueing.service.config import describe, nodes
from queueing.service.scheduling import repair

router = APIRouter(tags=["Nodes"])

_NODE = "/v1/nodes/{name}"


class Empty(Strict):
    pass


_NO_FIELDS = takes(Empty, {"Empty": {}}, required=False)


@router.post(f"{_NODE}/cordon", responses=returns(schemas.Node), openapi_extra=_NO_FIELDS)
@needs(Right.ADMINISTER)
async def cordon_node(request: Request, name: NameInPath) -> Response:
    """Set `spec.unschedulable`, and change nothing else. Its pods stay, and it gets no more."""
    return await _set(request, name, True)


@router.post(f"{_NODE}/uncordon", responses=returns(schemas.Node), openapi_extra=_NO_FIELDS)
@needs(Right.ADMINISTER)
async def uncordon_node(request: Request, name: NameInPath) -> Response:
    """Set `spec.unschedulable` to false, and change nothing else."""
    return await _set(request, name, False)


@router.post(f"{_NODE}/drain", responses=returns(schemas.Drained), openapi_extra=_NO_FIELDS)
@needs(Right.ADMINISTER)
async def drain_node(request: Request, name: NameInPath) -> Response:
    """Cordon it, and evict every workload with pods there but the instances of SystemWorkloads.

    It does not wait for grace periods. Repeat it to see who is still there.
    """
    await body_as(Empty, request, f"Draining Node {name}")
    return json_response(await call(request, nodes.drain, name, caller_of(request)))


@router.post("/v1/repair", name="repair", responses=returns(schemas.Repair), openapi_extra=_NO_FIELDS)
@needs(Right.ADMINISTER)
async def run_repair(request: Request, dry_run: Annotated[bool, Query(alias="dryRun")] = False) -> Response:
    """Evict, now, the workloads whose pods violate their own required anti-affinity."""
    await body_as(Empty, request, "Repairing")
    return json_response(await call(request, repair.repair, dry_run, caller_of(request)))


@router.get("/v1/repair", responses=returns(schemas.Repair))
@needs(Right.ADMINISTER)
async def latest_repair(request: Request) -> Response:
    """The report of the latest periodic run. 404 if there has been none."""
    if (report := await call(request, repair.latest)) is None:
        raise NotFound("No periodic repair has run; turn it on in the Configuration, or ask for a dry run")
    return json_response(report)


async def _set(request: Request, name: str, cordoned: bool) -> Response:
    await body_as(Empty, request, f"{'Cordoning' if cordoned else 'Uncordoning'} Node {name}")
    await call(request, nodes.set_cordoned, name, cordoned)
    return json_response(await call(request, describe.describe, Key("Node", "", name)))
