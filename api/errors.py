"""Turns every error into an RFC 9457 problem response."""

from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from queueing.api.openapi import PROBLEM_MEDIA_TYPE
from queueing.api.wire import MAX_BODY
from queueing.model.errors import Invalid, QueueingError
from queueing.schemas import Problem

FAILED = "The request failed for a reason that the API's log gives"
TOO_LARGE = f"The body is larger than {MAX_BODY >> 20} MiB; send it in several requests"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    # Uvicorn closes the connection after an exception. Unless it is told, the client sends its next request there.
    500: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


def problem(error: QueueingError) -> Problem:
    described = Problem(type="about:blank", title=error.title, status=error.status, detail=error.detail)
    if error.field:
        described.field = error.field
    if error.reason:
        described.reason = error.reason
    return described


def problem_response(error: QueueingError) -> Response:
    return Response(msgspec.json.encode(problem(error)), error.status, _HEADERS.get(error.status), PROBLEM_MEDIA_TYPE)


def _methods_at(app: FastAPI, path: str) -> set[str]:
    routes = (route for route in iter_route_contexts(app.routes) if compile_path(route.path or "")[0].match(path))
    return {method for route in routes for method in route.methods or ()}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(QueueingError)
    async def refused(request: Request, error: QueueingError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place, field = first["loc"][0], str(first["loc"][1])
        return problem_response(Invalid(f"The {place} parameter {field} is invalid: {first['msg']}", field=field))

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        details = {
            404: f"There is no route {request.url.path}; /docs lists them",
            405: f"{request.url.path} does not take {request.method}; /docs lists the routes",
            413: TOO_LARGE,
        }
        refusal = QueueingError(details.get(error.status_code, error.detail))
        refusal.status, refusal.title = error.status_code, HTTPStatus(error.status_code).phrase
        response = problem_response(refusal)
        response.headers.update(error.headers or {})
        if error.status_code == 405:  # The router gives only the methods of the first route with this path.
            response.headers["Allow"] = ", ".join(sorted(_methods_at(app, request.scope["path"])))
        return response

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> Response:
        return problem_response(QueueingError(FAILED))
