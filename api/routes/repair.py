"""Anti-affinity repair. Its reports name workloads of every namespace, so they are for admins."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import call
from queueing.api.openapi import returns
from queueing.api.receiving import body_as
from queueing.api.routes.nodes import NO_FIELDS, Empty
from queueing.api.wire import json_response
from queueing.model.access import Right
from queueing.model.errors import NotFound
from queueing.service.scheduling import repair as repairing

router = APIRouter(tags=["Nodes"])


@router.post("/v1/repair", responses=returns(schemas.Repair), openapi_extra=NO_FIELDS)
@needs(Right.ADMINISTER)
async def repair(request: Request, dry_run: Annotated[bool, Query(alias="dryRun")] = False) -> Response:
    """Evict, now, the workloads whose pods violate their own required anti-affinity."""
    await body_as(Empty, request, "Repairing")
    return json_response(await call(request, repairing.repair, dry_run, caller_of(request)))


@router.get("/v1/repair", responses=returns(schemas.Repair))
@needs(Right.ADMINISTER)
async def latest_repair(request: Request) -> Response:
    """The report of the latest periodic run. 404 if there has been none."""
    if (report := await call(request, repairing.latest)) is None:
        raise NotFound("No periodic repair has run; turn it on in the Configuration, or ask for a dry run")
    return json_response(report)
