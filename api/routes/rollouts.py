"""The routes that promote and undo a SystemWorkload's rollout. Its progress is in the manifest's `status`."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from pydantic import Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import call
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.wire import NameInPath, json_response
from queueing.manifests import Count, Strict
from queueing.model.access import Right
from queueing.service.rollouts import commands

router = APIRouter(tags=["Rollouts"])

_SYSTEM_WORKLOAD = "/v1/namespaces/{namespace}/systemworkloads/{name}"


class OfVersion(Strict):
    version: Count | None = Field(None, description="409 unless this is the current version. Makes a repeat safe")


_OF_VERSION = takes(OfVersion, {"Fenced": {"version": 2}}, required=False)


@router.post(f"{_SYSTEM_WORKLOAD}/promote", responses=returns(schemas.Rollout), openapi_extra=_OF_VERSION)
@needs(Right.ADMINISTER)
async def promote_rollout(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Go on from the canaries to the other nodes. 409 until enough canaries are healthy."""
    return await _command(request, namespace, name, "Promoting", commands.promote)


@router.post(f"{_SYSTEM_WORKLOAD}/undo", responses=returns(schemas.Rollout), openapi_extra=_OF_VERSION)
@needs(Right.ADMINISTER)
async def undo_rollout(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Roll out the spec of the status's `undoTo` again, under a new number. 409 if that is null."""
    return await _command(request, namespace, name, "Undoing", commands.undo)


async def _command(
    request: Request, namespace: str, name: str, doing: str, use_case: Callable[..., schemas.Rollout]
) -> Response:
    body = await body_as(OfVersion, request, f"{doing} the rollout of SystemWorkload {namespace}/{name}")
    return json_response(await call(request, use_case, namespace, name, body.version, caller_of(request)))
