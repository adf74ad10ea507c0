"""The OpenAPI document."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from queueing.api import schemas
from queueing.api.errors import MEDIA_TYPE
from queueing.api.wire import BODY_MODELS
from queueing.model.access import ROLES, Right

_PROBLEM = {
    "description": "An RFC 9457 problem",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def describe(app: FastAPI, needed: dict[str, Right]) -> dict[str, Any]:
    """What FastAPI derives, plus what it cannot see: the bodies that routes read, the guard, and the problems."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    models: list[type[BaseModel]] = [*BODY_MODELS.values(), schemas.Problem]
    _, schema = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/components/schemas/{model}",
    )
    components = document["components"]
    components["schemas"] |= schema["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = _PROBLEM
            if right := needed.get(operation["operationId"]):
                operation["security"] = [{"token": []}]
                roles = f"Roles: {', '.join(ROLES[right])}."
                operation["description"] = f"{operation.get('description', '')}\n\n{roles}".lstrip()
    app.openapi_schema = document
    return document
