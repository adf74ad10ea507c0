"""Builds the OpenAPI document from the routes, the request bodies and the types in `queueing.schemas`."""

from datetime import datetime
from enum import StrEnum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, NoDefault, models_json_schema
from pydantic_core.core_schema import WithDefaultSchema

from queueing.model.access import ROLES, Right
from queueing.schemas import Json, Problem, Schema
from queueing.schemas.base import fields_of, title_of

PROBLEM_MEDIA_TYPE = "application/problem+json"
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
_REFERENCE = "#/components/schemas/{model}"
_SCALARS: dict[object, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
    datetime: {"type": "string", "format": "date-time"},
}

BODY_MODELS: dict[str, type[BaseModel]] = {}
"""The request bodies that routes have declared with `takes`."""
_response_schemas: dict[str, Json] = {}
"""The responses that routes have declared with `returns`, and the types within them."""


def takes(model: type[BaseModel], examples: Json, required: bool = True) -> Json:
    """Returns the `openapi_extra` that declares a route's body. FastAPI cannot see it, since the route reads it."""
    BODY_MODELS[model.__name__] = model
    content = {
        "schema": {"$ref": _REFERENCE.format(model=model.__name__)},
        "examples": {title: {"value": value} for title, value in examples.items()},
    }
    return {"requestBody": {"required": required, "content": {"application/json": content}}}


def returns(
    schema: type[Schema] | UnionType, status: int = 200, description: str = "Successful Response"
) -> dict[int | str, Json]:
    """Returns the `responses` that declare a route's answer."""
    return {status: {"description": description, "content": {"application/json": {"schema": _json_schema(schema)}}}}


def describe(app: FastAPI, needed: dict[str, Right]) -> Json:
    """Returns what FastAPI derives, plus the schemas, the errors and the roles that each route needs."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    problem = {"description": "An RFC 9457 problem", "content": {PROBLEM_MEDIA_TYPE: {"schema": _json_schema(Problem)}}}
    components = document["components"]
    components["schemas"] = dict(sorted((components["schemas"] | _response_schemas | _body_schemas()).items()))
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = problem
            if right := needed.get(operation["operationId"]):
                operation["security"] = [{"token": []}]
                roles = f"Roles: {', '.join(ROLES[right])}."
                operation["description"] = f"{operation.get('description', '')}\n\n{roles}".lstrip()
    app.openapi_schema = document
    return document


class _WithoutNullDefaults(GenerateJsonSchema):
    """In a body, a default of None only means that the field may be left out. Its type need not allow null."""

    def get_default_value(self, schema: WithDefaultSchema) -> Any:
        default = super().get_default_value(schema)
        return NoDefault if default is None else default


def _body_schemas() -> dict[str, Json]:
    _, described = models_json_schema(
        [(model, "validation") for model in BODY_MODELS.values()],
        ref_template=_REFERENCE,
        schema_generator=_WithoutNullDefaults,
    )
    bodies: dict[str, Json] = described["$defs"]
    # Generated clients send every default, and a top-level count is refused beside podSets.
    count = bodies["ShortForm"]["properties"]["count"]
    count["description"] += f" By default {count.pop('default')}. Leave it out with `podSets`."
    return bodies


def _json_schema(annotation: Any) -> Json:
    """Returns the JSON Schema of a type. Responses and enums become components, and are referred to by name."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _json_schema(arguments[1])
    if origin in (Union, UnionType):
        return {"anyOf": [_json_schema(each) for each in arguments]}
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _json_schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": arguments[1] is Any or _json_schema(arguments[1])}
    if annotation in _SCALARS:
        return dict(_SCALARS[annotation])
    if issubclass(annotation, StrEnum):
        title, component = annotation.__name__, {"type": "string", "enum": [each.value for each in annotation]}
    else:
        title, component = title_of(annotation), _object_schema(annotation)
    _response_schemas[title] = {"title": title, **component}
    return {"$ref": _REFERENCE.format(model=title)}


def _object_schema(schema: type[Schema]) -> Json:
    fields = fields_of(schema)
    return _described(schema.__doc__) | {
        "type": "object",
        "properties": {each.key: _json_schema(each.annotation) | _described(each.description) for each in fields},
        "required": [each.key for each in fields if each.is_required],
        "additionalProperties": True,
    }


def _described(text: str | None) -> Json:
    return {"description": text} if text else {}
