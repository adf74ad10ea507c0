"""Reads and parses request bodies.

A token may have only one large body in progress, so that it cannot take all memory or all threads.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec
from fastapi import Request
from pydantic import BaseModel

from queueing import tuning
from queueing.api.auth.permissions import credential_of
from queueing.api.wire import header
from queueing.manifests import read_model, read_value
from queueing.model.errors import Unreadable

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

_SMALL, _HEAVY = 8192, 2**20

# A heavy body takes many times its size once parsed. Threads share one interpreter, so more would take no less time.
_heavy_thread = ThreadPoolExecutor(1, "parsing")


async def body_of(request: Request) -> bytes:
    """Returns the whole body. Starlette's own method costs three times as much for a body that comes in one piece."""
    pieces = []
    while (message := await request.receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise Unreadable("The connection closed before the body was complete")


async def parsed(
    request: Request, parse: Callable[[bytes], T], prepare: Callable[[bytes], Awaitable[None]] | None = None
) -> T:
    """Reads and parses the body. A large one is parsed in a thread, so that other requests go on meanwhile.

    `prepare` sees the body first, and fetches what `parse` will need.
    """
    scope, data = request.scope, None
    if int(header(scope, b"content-length") or 0) <= _SMALL and not header(scope, b"transfer-encoding"):
        data = await body_of(request)
        if not _may_have_aliases(data):
            if prepare:
                await prepare(data)
            return parse(data)
    async with credential_of(request).large_body:
        whole = data or await body_of(request)
        if prepare:
            await prepare(whole)
        return await in_a_thread([whole], lambda: parse(whole))


async def in_a_thread(files: Sequence[bytes], parse: Callable[[], T]) -> T:
    is_heavy = sum(map(len, files)) > _HEAVY or any(map(_may_have_aliases, files))
    with tuning.short_turns():
        return await asyncio.get_running_loop().run_in_executor(_heavy_thread if is_heavy else None, parse)


def _may_have_aliases(data: bytes) -> bool:
    """True if it may be YAML with aliases, with which a kilobyte can stand for a million values."""
    return b"*" in data and b"&" in data and not _is_json(data)


def _is_json(data: bytes) -> bool:
    """Checks the syntax only. It keeps a Job's `sh -c 'a && b *'` from waiting behind other tenants' heavy bodies."""
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


async def body_as(model: type[M], request: Request, what: str) -> M:
    """Reads the body as the model. An absent body counts as an empty object."""
    return await parsed(request, lambda data: read_model(model, read_value(data) if data.strip() else {}, what))
