"""Reads stored JSON into the fields of a manifest's model, without validating it.

What is stored was validated by the release that stored it, and must load under any later rules. Pydantic cannot skip
its validators, so this derives a msgspec struct from the model, which is also many times faster. The result has the
model's attributes and defaults, but none of its methods.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)


def decoder_for(model: type[M]) -> Callable[[str | bytes], M]:
    return _decoder(model).decode


@cache
def _decoder(model: type[BaseModel]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_type_of(model))


def _type_of(annotation: Any) -> Any:
    """Returns the annotation with a struct in place of each model. One that holds no model accepts anything."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _struct_of(annotation)
    for inner in map(_type_of, get_args(annotation)):
        if inner is not Any:
            return list[inner] if get_origin(annotation) is list else inner | None  # type: ignore[valid-type]
    return Any


@cache
def _struct_of(model: type[BaseModel]) -> type[msgspec.Struct]:
    fields = []
    field: Any
    for name, info in model.model_fields.items():
        if factory := info.default_factory:
            field = msgspec.field(name=info.alias, default_factory=list if factory is list else _type_of(factory))
        else:
            # Even a required field may be missing, because empty values are not stored.
            field = msgspec.field(name=info.alias, default=None if info.is_required() else info.default)
        fields.append((name, _type_of(info.annotation), field))
    return msgspec.defstruct(model.__name__, fields, gc=False)
