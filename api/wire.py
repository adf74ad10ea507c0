"""Bodies in and out.

Routes read their own bodies, because a body is JSON or YAML whatever its Content-Type says, and write their own,
because that is several times faster. `takes` and each route's `response_model` describe them in the OpenAPI document.
"""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Path, Request, Response
from pydantic import BaseModel
from starlette.types import Scope

from queueing.model.errors import Unreadable
from queueing.model.reading import read_model, read_value

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

MAX_BODY = 16 * 1024 * 1024
MAX_WAIT_SECONDS = 3600
NAME_PATTERN = r"^[^\x00]{1,253}$"
NameInPath = Annotated[str, Path(pattern=NAME_PATTERN)]

BODY_MODELS: dict[str, type[BaseModel]] = {}
"""Those that the OpenAPI document must describe."""
_SMALL = 8192
_encode = msgspec.json.Encoder().encode


def header(scope: Scope, wanted: bytes) -> bytes:
    """Empty if there is none."""
    for name, value in scope["headers"]:
        if name == wanted:
            return bytes(value)
    return b""


async def body_of(request: Request) -> bytes:
    """Starlette's own way costs three times as much, for a body that comes in one piece."""
    pieces = []
    while (message := await request.receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise Unreadable("The connection closed before the body was complete")


def json_response(content: object, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")


async def parsed(data: bytes, parse: Callable[[bytes], T]) -> T:
    """A large body is parsed in a thread, so that other requests go on meanwhile."""
    return parse(data) if len(data) <= _SMALL else await asyncio.to_thread(parse, data)


async def body_as(model: type[M], request: Request, what: str) -> M:
    """No body at all counts as an empty one."""
    return await parsed(
        await body_of(request), lambda data: read_model(model, read_value(data) if data.strip() else {}, what)
    )


def takes(model: type[BaseModel], examples: dict[str, Any], required: bool = True) -> dict[str, Any]:
    BODY_MODELS[model.__name__] = model
    content = {
        "schema": {"$ref": f"#/components/schemas/{model.__name__}"},
        "examples": {title: {"value": value} for title, value in examples.items()},
    }
    return {"requestBody": {"required": required, "content": {"application/json": content}}}


IDEMPOTENCY_KEY = {
    "parameters": [
        {
            "name": "Idempotency-Key",
            "in": "header",
            "schema": {"type": "string"},
            "description": "Gives workloads without a name the same generated name each time, so a repeat adds none.",
        }
    ]
}
