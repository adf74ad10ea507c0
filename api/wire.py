"""The limits of a request, and fast ways to read a header and to write a JSON response.

Routes read their own bodies, because a body is JSON or YAML whatever its Content-Type says. They write their own
responses, because that is several times faster than FastAPI's way.
"""

from typing import Annotated

import msgspec
from fastapi import Path, Response
from starlette.types import Scope

MAX_BODY = 16 * 1024 * 1024
MAX_WAIT_SECONDS = 3600
NAME_PATTERN = r"^[^\x00]{1,253}$"
NameInPath = Annotated[str, Path(pattern=NAME_PATTERN)]

_encode = msgspec.json.Encoder().encode


def header(scope: Scope, wanted: bytes) -> bytes:
    """Returns the header's value, which is empty if the request has no such header."""
    for name, value in scope["headers"]:
        if name == wanted:
            return bytes(value)
    return b""


def json_response(content: object, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")
