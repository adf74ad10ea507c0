"""The routes that stop and resume ClusterQueues and LocalQueues."""

from fastapi import APIRouter, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import needs
from queueing.api.backend import call
from queueing.api.bodies import Resume, Stop
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.wire import NameInPath, json_response
from queueing.model.access import Right
from queueing.model.config.manifest import Key
from queueing.model.config.rules import StopPolicy
from queueing.service.config import apply, describe

router = APIRouter(tags=["Configuration"])

_CLUSTER_QUEUE = "/v1/clusterqueues/{name}"
_LOCAL_QUEUE = "/v1/namespaces/{namespace}/localqueues/{name}"
_STOP = takes(Stop, {"Hold": {}, "Drain": {"drain": True}}, required=False)
_RESUME = takes(Resume, {"Resume": {}}, required=False)


@router.post(f"{_CLUSTER_QUEUE}/stop", responses=returns(schemas.Manifest), openapi_extra=_STOP)
@needs(Right.ADMINISTER)
async def stop_cluster_queue(request: Request, name: NameInPath) -> Response:
    """Set its stopPolicy to Hold, or with `drain` to HoldAndDrain, and change nothing else."""
    return await _stop(request, Key("ClusterQueue", "", name))


@router.post(f"{_CLUSTER_QUEUE}/resume", responses=returns(schemas.Manifest), openapi_extra=_RESUME)
@needs(Right.ADMINISTER)
async def resume_cluster_queue(request: Request, name: NameInPath) -> Response:
    """Set its stopPolicy to None, and change nothing else."""
    return await _resume(request, Key("ClusterQueue", "", name))


@router.post(f"{_LOCAL_QUEUE}/stop", responses=returns(schemas.Manifest), openapi_extra=_STOP)
@needs(Right.ADMINISTER)
async def stop_local_queue(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Set its stopPolicy to Hold, or with `drain` to HoldAndDrain, and change nothing else."""
    return await _stop(request, Key("LocalQueue", namespace, name))


@router.post(f"{_LOCAL_QUEUE}/resume", responses=returns(schemas.Manifest), openapi_extra=_RESUME)
@needs(Right.ADMINISTER)
async def resume_local_queue(request: Request, namespace: NameInPath, name: NameInPath) -> Response:
    """Set its stopPolicy to None, and change nothing else."""
    return await _resume(request, Key("LocalQueue", namespace, name))


async def _stop(request: Request, key: Key) -> Response:
    body = await body_as(Stop, request, f"Stopping {key}")
    return await _set(request, key, "HoldAndDrain" if body.drain else "Hold")


async def _resume(request: Request, key: Key) -> Response:
    await body_as(Resume, request, f"Resuming {key}")
    return await _set(request, key, "None")


async def _set(request: Request, key: Key, policy: StopPolicy) -> Response:
    await call(request, apply.set_stop_policy, key, policy)
    return json_response(await call(request, describe.describe, key))
