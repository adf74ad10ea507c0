"""The liveness and readiness probes, which need no token."""

from fastapi import APIRouter, Request, Response

from queueing.api.auth.permissions import public
from queueing.api.backend import backend_of
from queueing.api.wire import json_response
from queueing.service.operations import health

router = APIRouter(tags=["Health"])


@router.get("/healthz")
@public
async def healthz() -> Response:
    """The process answers."""
    return json_response({"status": "ok"})


@router.get("/readyz")
@public
async def readyz(request: Request) -> Response:
    """The database is reachable and migrated."""
    await backend_of(request).call(health.check_ready)
    return json_response({"status": "ok"})
