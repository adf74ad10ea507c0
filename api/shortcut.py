"""Calls the busiest routes directly: those that take only a body and names from the path.

FastAPI's routing and parameter handling cost more than all the rest of such a request, and skipping them is worth over
a tenth of the benchmark `large`. The route functions and their permission checks are the same. Any unusual request
goes through FastAPI, which words the refusal.
"""

import re
from collections.abc import Awaitable, Callable, Iterable
from inspect import signature

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from queueing.api.errors import FAILED, problem_response
from queueing.api.wire import header
from queueing.model.errors import QueueingError

Endpoint = Callable[..., Awaitable[Response]]


class Shortcut:
    def __init__(self, app: ASGIApp, routers: Iterable[APIRouter]) -> None:
        self._app = app
        self._routes: list[tuple[re.Pattern[str], Endpoint]] = [
            (re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[a-z0-9.-]{1,253})", route.path)), route.endpoint)
            for router in routers
            for route in router.routes
            if isinstance(route, APIRoute)
            and route.methods == {"POST"}
            and signature(route.endpoint).parameters.keys() - {"dry_run"} == {"request", *route.param_convertors}
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # No query is read here, so a dry run must go through FastAPI.
        if scope.get("method") == "POST" and not scope["query_string"] and header(scope, b"content-length"):
            for pattern, endpoint in self._routes:
                if found := pattern.fullmatch(scope["path"]):
                    try:
                        response = await endpoint(Request(scope, receive), **found.groupdict())
                    except QueueingError as error:
                        response = problem_response(error)
                    except Exception:
                        await problem_response(QueueingError(FAILED))(scope, receive, send)
                        raise
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)
