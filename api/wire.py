"""Bodies in and out.

Routes read their own bodies, because a body is JSON or YAML whatever its Content-Type says, and write their own,
because that is several times faster. `takes` and each route's `response_model` describe them in the OpenAPI document.
"""

from typing import Annotated, Any

import msgspec
from fastapi import Path, Response
from pydantic import BaseModel
from starlette.types import Scope

MAX_BODY = 16 * 1024 * 1024
MAX_WAIT_SECONDS = 3600
NAME_PATTERN = r"^[^\x00]{1,253}$"
NameInPath = Annotated[str, Path(pattern=NAME_PATTERN)]

BODY_MODELS: dict[str, type[BaseModel]] = {}
"""Those that the OpenAPI document must describe."""
_encode = msgspec.json.Encoder().encode


def header(scope: Scope, wanted: bytes) -> bytes:
    """Empty if there is none."""
    for name, value in scope["headers"]:
        if name == wanted:
            return bytes(value)
    return b""


def json_response(content: object, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")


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
