"""Reading a request's body. One token reads one large body at a time, so it cannot take all memory or all threads."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel

from api.guard import badge_of
from api.wire import header
from queueing.model.errors import Unreadable
from queueing.model.reading import read_model, read_value

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

_SMALL = 8192


async def body_of(request: Request) -> bytes:
    """Starlette's own way costs three times as much, for a body that comes in one piece."""
    pieces = []
    while (message := await request.receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise Unreadable("The connection closed before the body was complete")


async def parsed(request: Request, parse: Callable[[bytes], T]) -> T:
    """A large body is parsed in a thread, so that other requests go on meanwhile."""
    scope = request.scope
    if int(header(scope, b"content-length") or 0) <= _SMALL and not header(scope, b"transfer-encoding"):
        return parse(await body_of(request))
    async with badge_of(request).large_body:
        return await asyncio.to_thread(parse, await body_of(request))


async def body_as(model: type[M], request: Request, what: str) -> M:
    """No body at all counts as an empty one."""
    return await parsed(request, lambda data: read_model(model, read_value(data) if data.strip() else {}, what))
