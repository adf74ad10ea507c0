"""The base class of responses: a dict that holds the JSON, with a typed attribute for each field.

Nothing is validated at run time. Building a response costs what building a dict costs, and mypy checks the keywords.
The client converts a value only when its attribute is read, so new fields and states of a newer service break nothing.

`Annotated[A, B]` gives an attribute the type A, and publishes the field as B. A state is thus a `str` to the client,
and an enum in the OpenAPI document.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import InitVar
from datetime import datetime
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, Union, dataclass_transform, get_args, get_origin

Json = dict[str, Any]


class Field:
    """One key of a response, and the attribute that reads and writes it."""

    def __init__(
        self, description: str | None = None, alias: str | None = None, *, is_required: bool = True, init: bool = True
    ) -> None:
        self.description, self.key, self.is_required = description, alias or "", is_required
        self.keyword_is_name = init and alias is None

    def bind(self, name: str, annotation: Any) -> None:
        first, *others = name.split("_")
        self.key = self.key or first + "".join(map(str.title, others))
        self.annotation, self._read = annotation, _reader(annotation)

    def __get__(self, response: Json | None, owner: type) -> Any:
        return self if response is None else self._read(response.get(self.key))

    def __set__(self, response: Json, value: object) -> None:
        response[self.key] = value


def required(description: str | None = None, *, alias: str | None = None, init: bool = True) -> Any:
    """Declares a field that is always present. `alias` is its JSON key, which mypy needs where the two names differ."""
    return Field(description, alias, init=init)


def optional(description: str | None = None, *, init: bool = True, default: None = None) -> Any:
    """Declares a field that is absent until it is set.

    The keywords are for mypy: `init=False` in a `Schema`, whose constructor would send a None as null, and
    `default=None` in a `SparseSchema`.
    """
    return Field(description, is_required=False, init=init)


def positional(*, kw_only: bool) -> Any:
    """Tells mypy that the constructor takes a mapping before its keywords, as that of any dict does."""


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(required, optional, positional))
class Schema(dict[str, Any]):
    """`response.cluster_queue` is `response["clusterQueue"]`. The constructor's keywords are the JSON keys."""

    _fields: ClassVar[dict[str, Field]] = {}
    _title: ClassVar[str]

    def __init_subclass__(cls, title: str | None = None, init: bool = True) -> None:
        """`title` is the name in the OpenAPI document, where that is not the class's. `init` is for mypy."""
        cls._title = title or cls.__name__
        cls._fields = {name: field for base in cls.__bases__ for name, field in getattr(base, "_fields", {}).items()}
        for name, annotation in inspect.get_annotations(cls).items():
            if isinstance(annotation, InitVar):
                delattr(cls, name)
                continue
            field = cls._fields[name] = vars(cls).get(name) or Field()
            field.bind(name, annotation)
            setattr(cls, name, field)
            if field.keyword_is_name and field.key != name and not issubclass(cls, SparseSchema):
                raise TypeError(f"{cls.__name__}.{name} needs alias={field.key!r}, or it is sent under the wrong key")

    @classmethod
    def of(cls, json: Mapping[str, Any]) -> Self:
        """Wraps JSON that was received or stored."""
        response = cls.__new__(cls)
        response.update(json)
        return response

    @property
    def raw(self) -> Json:
        """The response as a plain dict."""
        return dict(self)


@dataclass_transform(eq_default=False, field_specifiers=(required, optional))
class SparseSchema(Schema):
    """A response that is built like a dataclass, and leaves out what is None or empty. It is slower to build."""

    def __init__(self, *values: object, **named: object) -> None:
        for name, value in (dict(zip(self._fields, values, strict=False)) | named).items():
            setattr(self, name, value)

    if not TYPE_CHECKING:  # mypy would take it as leave to set any attribute.

        def __setattr__(self, name: str, value: object) -> None:
            if value in (None, [], {}):
                self.pop(self._fields[name].key, None)
            else:
                self[self._fields[name].key] = value


def fields_of(schema: type[Schema]) -> list[Field]:
    return list(schema._fields.values())


def title_of(schema: type[Schema]) -> str:
    return schema._title


def _reader(annotation: Any) -> Callable[[Any], Any]:
    """Returns the function that converts a JSON value to the annotated type. An absent list or dict reads as empty."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _reader(arguments[0])
    if origin in (Union, UnionType):
        (read,) = (_reader(each) for each in arguments if each is not NoneType)
        return lambda value: None if value is None else read(value)
    if origin is list:
        read = _reader(arguments[0])
        return lambda values: [read(each) for each in values or ()]
    if origin is dict:
        read = _reader(arguments[1])
        return lambda values: {key: read(each) for key, each in (values or {}).items()}
    if annotation is datetime:
        return lambda value: datetime.fromisoformat(value) if isinstance(value, str) else value
    if isinstance(annotation, type) and issubclass(annotation, Schema):
        return annotation.of
    return bool if annotation is bool else lambda value: value
