"""Checks each request's token, and the right that its route needs.

Middleware checks the token in front of the router, so no /v1 route can be left open. A wrapper around the route's
function checks the right, so it holds however the function is reached. The API does not start if a route declares no
right.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import wraps
from typing import Any, TypeVar, cast

from fastapi import FastAPI, Request, Response
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.types import ASGIApp, Receive, Scope, Send

from queueing.api.auth.tokens import Credential
from queueing.api.errors import problem_response
from queueing.api.wire import header
from queueing.model.access import OWN_NAMESPACE, Caller, Right
from queueing.model.errors import QueueingError, Unauthenticated

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Response]])

_CREDENTIAL, _RIGHT = "queueing.credential", "right"


class Authentication:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith("/v1"):
            try:
                scope[_CREDENTIAL] = await scope["app"].state.backend.token_cache.credential_for(_token_in(scope))
            except QueueingError as refusal:
                await problem_response(refusal)(scope, receive, send)
                return
        await self._app(scope, receive, send)


def _token_in(scope: Scope) -> bytes:
    scheme, _, token = header(scope, b"authorization").partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthenticated("Send the header `Authorization: Bearer TOKEN`; `queueing env` prints the token")
    return token.strip()


def credential_of(request: Request) -> Credential:
    credential: Credential = request.scope[_CREDENTIAL]
    return credential


def caller_of(request: Request) -> Caller:
    """Returns who is calling. Raises if the token has stopped being valid since the request began."""
    return credential_of(request).caller()


def needs(right: Right) -> Callable[[Endpoint], Endpoint]:
    """Marks a route as needing the right. Any `namespace` in the path or the query must also be one of the caller's."""

    def protect(endpoint: Endpoint) -> Endpoint:
        @wraps(endpoint)
        async def protected(request: Request, **parameters: Any) -> Response:
            caller = caller_of(request)
            caller.require(right)
            for place in (parameters, request.path_params):
                if place.get("namespace") == OWN_NAMESPACE:
                    place["namespace"] = caller.default_namespace
            if (namespace := parameters.get("namespace", request.path_params.get("namespace"))) is not None:
                caller.require_namespace(namespace)
            return await endpoint(request, **parameters)

        setattr(protected, _RIGHT, right)
        return cast(Endpoint, protected)

    return protect


def public(endpoint: Endpoint) -> Endpoint:
    """Marks a route as needing no token."""
    setattr(endpoint, _RIGHT, None)
    return endpoint


def rights(app: FastAPI) -> Iterator[tuple[RouteContext, Right | None]]:
    """Yields every route with its right, or None if it is public.

    Raises if a route declares neither, or the wrong one for its path.
    """
    for route in iter_route_contexts(app.routes):
        if route.path == app.openapi_url:
            yield route, None
            continue
        if not hasattr(route.endpoint, _RIGHT):
            raise RuntimeError(f"The route {route.path} declares no right; put @needs or @public directly above it")
        right = getattr(route.endpoint, _RIGHT)
        if (right is None) == (route.path or "").startswith("/v1"):
            raise RuntimeError(f"The route {route.path} must need a right if it is under /v1, and be public if not")
        yield route, right
