"""The route that Prometheus scrapes."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import call
from queueing.model.access import Right
from queueing.service.reporting import metrics

router = APIRouter(tags=["Health"])

_PATH = "/v1/metrics"


@router.get(_PATH, response_class=PlainTextResponse)
@needs(Right.READ_QUEUES)
async def get_metrics(request: Request) -> Response:
    """In Prometheus' text format, and the same from every API process. Also at `/metrics`."""
    return Response(await call(request, metrics.scrape, caller_of(request)), media_type=metrics.CONTENT_TYPE)


class MetricsAlias:
    """Rewrites /metrics, where Prometheus looks, to the /v1 route.

    It runs before authentication, so that both paths need a token.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "path": _PATH} if scope.get("path") == "/metrics" else scope, receive, send)
