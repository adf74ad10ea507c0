"""Builds the FastAPI app from its routes, middleware and background tasks."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp

from queueing.api import openapi
from queueing.api.auth.permissions import Authentication, rights
from queueing.api.backend import Backend
from queueing.api.errors import handle_errors
from queueing.api.limits import RequestLimits
from queueing.api.routes import (
    agents,
    bridges,
    configuration,
    events,
    explanations,
    health,
    lifecycle,
    logs,
    machines,
    measurements,
    metrics,
    nodes,
    overview,
    pipelines,
    rollouts,
    stopping,
    submissions,
    tokens,
    usage,
    web,
    workloads,
)
from queueing.api.shortcut import Shortcut
from queueing.api.wire import MAX_BODY
from queueing.service.context import Service

log = logging.getLogger(__name__)

_DESCRIPTION = """
Submit workloads, learn when and on which flavor each may start, and report when it ends.

Press **Authorize** and paste the token that `queueing env` prints. Then apply the example under `POST /v1/apply`, and
submit the one under `POST /v1/workloads`.
"""


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Puts our middleware outside FastAPI's own, so that the busy routes pass none of FastAPI's."""
        shortcut = Shortcut(super().build_middleware_stack(), (submissions.router, lifecycle.router, agents.router))
        return metrics.MetricsAlias(Authentication(RequestLimits(shortcut)))


def _log_failure(task: asyncio.Task[None]) -> None:
    """Logs a background task's exception, which would go unseen because nothing awaits the task until shutdown."""
    if not task.cancelled() and (error := task.exception()):
        log.critical("A background task of the API has ended; restart this process", exc_info=error)


def create_app(service: Service, admin_token: str) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.backend = backend = Backend(service, admin_token)
        tasks = [asyncio.create_task(each.run()) for each in (backend.watcher, backend.token_cache)]
        for task in tasks:
            task.add_done_callback(_log_failure)
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        backend.close()

    app = _App(
        title="queueing",
        version=version("queueing"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    for group in (
        submissions,
        lifecycle,
        events,
        workloads,
        pipelines,
        explanations,
        configuration,
        stopping,
        nodes,
        agents,
        machines,
        bridges,
        logs,
        rollouts,
        usage,
        measurements,
        tokens,
        metrics,
        health,
        overview,
        web,
    ):
        app.include_router(group.router)
    handle_errors(app)
    needed = {route.name: right for route, right in rights(app) if route.name and right}
    app.openapi = partial(openapi.describe, app, needed)  # type: ignore[method-assign]
    return app
