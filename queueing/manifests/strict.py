"""The base classes of the models that validate users' input, and the wording of Pydantic's errors."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from queueing.manifests.problems import Path, Problem, nearest, shown, suggestion

M = TypeVar("M", bound=BaseModel)
Note = tuple[Path, str]
"""A warning about a field, worded like a `Problem`."""

MAX_FIELDS = 100
MAX_NOTES = 50

_EXPECTED = {
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
    "dict_type": "a mapping",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


class Strict(BaseModel):
    # Fields are camelCase, null means absent, and an unknown field is refused with the nearest name.
    # This is no docstring, because every model without its own would show it in the OpenAPI document.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", hide_input_in_errors=True, defer_build=True)

    dropped: ClassVar[frozenset[str]] = frozenset()
    """Fields that are accepted and left out, because they decide nothing."""

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, value: Any) -> Any:
        if not isinstance(value, dict) or (_fields(cls).issuperset(value) and None not in value.values()):
            return value
        if len(value) > MAX_FIELDS:
            raise Problem(f"has more than {MAX_FIELDS} fields; remove those that do not belong")
        known = _fields(cls)
        for name in value:
            if name not in known and name not in cls.dropped:
                cls._check_unknown(str(name))
        return {name: item for name, item in value.items() if item is not None and name not in cls.dropped}

    @classmethod
    def _check_unknown(cls, name: str) -> None:
        raise Problem(f"is not a known field; {suggestion(name, sorted(_fields(cls)))}", name)


class Part(Strict):
    # A part of a manifest may hold fields that Kueue acts on and this service does not.
    model_config = ConfigDict(extra="allow", defer_build=True)

    passed_over: ClassVar[Mapping[str, str]] = {}
    """Fields that are ignored with a warning, each with what follows from that."""

    @classmethod
    def _check_unknown(cls, name: str) -> None:
        if name not in cls.passed_over:
            raise Problem(f"is not a known field; {suggestion(name, sorted({*_fields(cls), *cls.passed_over}))}", name)

    def notes(self) -> Iterator[Note]:
        """Yields warnings about this part's own fields."""
        return iter(())


class KubernetesPart(Part):
    # Kubernetes keeps adding fields, so only a near miss of one that decides admission is refused.
    @classmethod
    def _check_unknown(cls, name: str) -> None:
        if name not in cls.passed_over and (near := _near_miss(cls, name[:100])):
            raise Problem(f"is not a known field; did you mean {near}?", name)


@lru_cache(maxsize=4096)
def _near_miss(model: type[BaseModel], name: str) -> str | None:
    return nearest(name, _fields(model), cutoff=0.85)


@cache
def _fields(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


@cache
def _aliases(model: type[BaseModel]) -> tuple[tuple[str, str], ...]:
    return tuple((name, field.alias or name) for name, field in model.model_fields.items())


@cache
def _stored_aliases(model: type[BaseModel]) -> tuple[tuple[str, str], ...]:
    return tuple((name, alias) for name, alias in _aliases(model) if not model.model_fields[name].exclude)


def notes_in(value: object, path: Path = ()) -> Iterator[Note]:
    """Yields the warnings about a validated value and everything in it."""
    if isinstance(value, Part):
        for name, item in (value.model_extra or {}).items():
            if item not in ({}, [], ""):
                effect = value.passed_over.get(name, "it is not a known field; check its spelling and indentation")
                yield (*path, name), f"is passed over: {effect}"
        for inner, message in value.notes():
            yield (*path, *inner), message
    if isinstance(value, BaseModel):
        for name, alias in _aliases(type(value)):
            if isinstance(item := getattr(value, name), list | BaseModel):
                yield from notes_in(item, (*path, alias))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from notes_in(item, (*path, index))


def first_notes(notes: Iterable[Note]) -> list[Note]:
    """Caps the warnings. Each repeats its object's name, so together they could be many times the input's size."""
    first = list(islice(notes, MAX_NOTES + 1))
    if len(first) > MAX_NOTES:
        first[-1] = (), f"has more than {MAX_NOTES} warnings; see to these, and the rest are shown"
    return first


def stored(value: Any) -> Any:
    """Returns a validated value as JSON, without ignored and empty fields."""
    if isinstance(value, BaseModel):
        fields = ((alias, getattr(value, name)) for name, alias in _stored_aliases(type(value)))
        return {alias: stored(item) for alias, item in fields if item or isinstance(item, int)}
    return [stored(item) for item in value] if isinstance(value, list) else value


def read_model(model: type[M], value: Any, what: str) -> M:
    """Validates `value`, or raises `Invalid` with a message that opens with `what`."""
    try:
        return validated(model, value)
    except Problem as problem:
        raise problem.about(what) from None


def validated(model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise _problem(error.errors(include_url=False)[0]) from None


def _problem(error: ErrorDetails) -> Problem:
    path, context = error["loc"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), Problem):
        return Problem(cause.message, *path, *cause.path)
    return Problem(_message(error, context), *path)


def _message(error: ErrorDetails, context: dict[str, Any]) -> str:
    given = error["input"]
    match error["type"]:
        case "missing":
            return "is required; add it"
        case "extra_forbidden":
            return "is not a known field; remove it"
        case "literal_error" | "enum":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            word = given if isinstance(given, str) else ""
            return f"cannot be {shown(given)}; {suggestion(word, filter(None, choices))}"
        case "too_short" | "string_too_short" if given == "":
            return "cannot be empty; fill it in, or remove it"
        case "too_long" | "string_too_long" if isinstance(given, str | int | float):
            return f"is too long; write at most {context['max_length']:,} characters"
        case "too_short":
            return f"has too few entries; give at least {context['min_length']}"
        case "too_long":
            return f"has too many entries; give at most {context['max_length']:,}"
        case "greater_than_equal":
            return f"must be at least {context['ge']}, not {shown(given)}"
        case "less_than_equal":
            return f"must be at most {context['le']}, not {shown(given)}"
        case "value_error":
            return str(context["error"]) or "is invalid"
        case kind if kind in _EXPECTED:
            return f"must be {_EXPECTED[kind]}, not {shown(given)}"
        case _:
            return f"is invalid: {error['msg']}"
