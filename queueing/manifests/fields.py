"""Validates single fields of users' input: names, labels, numbers, quantities and durations."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from queueing.manifests.formats.values import plain
from queueing.manifests.problems import Problem, shown
from queueing.model import quantity
from queueing.model.errors import Invalid

MAX_INT32 = 2**31 - 1
MAX_SECONDS = 10 * 365 * 24 * 3600
MAX_LABELS = 64
MAX_RESOURCES = 64
MAX_ANNOTATIONS = 256
MAX_ANNOTATION_BYTES = 256 * 1024

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_WORD_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_WHOLE = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,30})")
_WHOLE_DECIMAL = re.compile(r"(-?[0-9]{1,30})(?:\.0+)?(?:[eE]\+?([0-9]{1,2}))?")
_SECONDS = {
    "h": Fraction(3600),
    "ms": Fraction(1, 10**3),
    "m": Fraction(60),
    "s": Fraction(1),
    "ns": Fraction(1, 10**9),
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs"), Fraction(1, 10**6)),
}
_DURATION_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"(?:{_DURATION_PART.pattern})+|0")


def text(value: object) -> str:
    """Accepts unquoted values too. Numbers keep the spelling that they were written in."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower() if isinstance(value, bool) else str(value)
    raise Problem(f"must be text, not {shown(value)}")


def whole(value: object) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str) and _WHOLE.fullmatch(value.strip()):
        return int(value)
    if isinstance(value, float) and (match := _WHOLE_DECIMAL.fullmatch(str(value))):
        return int(match[1]) * int(10 ** int(match[2] or 0))
    if isinstance(value, str) and re.fullmatch(r"[+-]?0[0-9]+", value):
        raise Problem(f"{shown(value)} could be octal or decimal; write it without the leading zero")
    raise Problem(f"must be a whole number in plain digits, not {shown(value)}")


def name(value: object) -> str:
    given = text(value)
    if len(given) > 253 or not _SUBDOMAIN.fullmatch(given):
        raise Problem(
            f"{shown(given)} is not a valid name; use at most 253 lowercase letters, digits, '-' and '.', "
            "with a letter or digit at each end"
        )
    return given


def short_name(value: object) -> str:
    given = text(value)
    if len(given) > 63 or "." in given or not _SUBDOMAIN.fullmatch(given):
        raise Problem(
            f"{shown(given)} is not a valid name; use at most 63 lowercase letters, digits and '-', "
            "with a letter or digit at each end"
        )
    return given


def _name_prefix(value: object) -> str:
    given = text(value)
    if len(given) > 200 or not _SUBDOMAIN.fullmatch(given + "0"):
        raise Problem(f"{shown(given)} cannot start a name; use at most 200 lowercase letters, digits, '-' and '.'")
    return given


@lru_cache(maxsize=4096)
def _checked_key(key: str) -> str:
    prefix, slash, word = key.rpartition("/")
    if not _WORD.fullmatch(word) or (slash and (len(prefix) > 253 or not _SUBDOMAIN.fullmatch(prefix))):
        raise Problem(
            f"{shown(key)} is not a valid key; use {_WORD_RULE}, after an optional prefix such as example.com/"
        )
    return key


def label_key(value: object) -> str:
    return _checked_key(text(value))


def is_label_value(given: str) -> bool:
    return not given or _WORD.fullmatch(given) is not None


def label_value(value: object) -> str:
    given = "" if value is None else text(value)
    if not is_label_value(given):
        raise Problem(f"{shown(given)} is not a valid label value; use {_WORD_RULE}")
    return given


def mapping(value: object, read: Callable[[Any], str], most: int) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Problem(f"must be a mapping, not {shown(value)}")
    if len(value) > most:
        raise Problem(f"has too many entries; give at most {most}")
    entries = {}
    for key, item in value.items():
        checked = label_key(key)
        try:
            entries[checked] = read(item)
        except Problem as problem:
            raise Problem(problem.message, checked) from None
    return dict(sorted(entries.items())) if len(entries) > 1 else entries


def labels(value: object) -> dict[str, str]:
    return mapping(value, label_value, MAX_LABELS)


def _annotations(value: object) -> dict[str, str]:
    entries = mapping(value, lambda item: "" if item is None else text(item), MAX_ANNOTATIONS)
    if sum(len(key) + len(item.encode(errors="replace")) for key, item in entries.items()) > MAX_ANNOTATION_BYTES:
        raise Problem("are larger than 256 KiB; shorten them")
    return entries


def checked_quantity(value: object) -> str:
    try:
        spelled = quantity.spelling(value)
        quantity.exact(spelled)
    except Invalid as error:
        raise Problem(error.detail) from None
    return spelled


def _resources(value: object) -> dict[str, str]:
    amounts = mapping(value, checked_quantity, MAX_RESOURCES)
    if "pods" in amounts:
        raise Problem("cannot be requested, since it is counted from the pod set's count; remove it", "pods")
    return amounts


def _duration(value: object) -> str:
    given = text(value)
    if len(given) > 64 or not _DURATION.fullmatch(given):
        raise Problem(f"{shown(given)} is not a duration; use the units h, m and s, as in 90s, 10m or 1h30m")
    seconds = math.ceil(sum(Fraction(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(given)))
    if seconds > MAX_SECONDS:
        raise Problem(f"{shown(given)} is too long; write at most {MAX_SECONDS // 3600}h (10 years)")
    return f"{seconds}s"


def _or_empty(read: Callable[[object], str]) -> PlainValidator:
    """Kubernetes takes an empty string for an absent one."""
    return _as_text(lambda value: None if value == "" else read(value))


def _as_text(read: Callable[[object], str | None]) -> PlainValidator:
    return PlainValidator(read, json_schema_input_type=str)


Text = Annotated[str, _as_text(text)]
Name = Annotated[str, _as_text(name)]
OptionalName = Annotated[str | None, _or_empty(name)]
ShortName = Annotated[str, _as_text(short_name)]
NamespaceName = Annotated[str, _as_text(lambda value: short_name("default" if value == "" else value))]
NamePrefix = Annotated[str | None, _or_empty(_name_prefix)]
LabelKey = Annotated[str, _as_text(label_key)]
OptionalLabelKey = Annotated[str | None, _or_empty(label_key)]
LabelValue = Annotated[str, _as_text(label_value)]
Labels = Annotated[dict[str, str], PlainValidator(labels, json_schema_input_type=dict[str, str])]
Annotations = Annotated[dict[str, str], PlainValidator(_annotations, json_schema_input_type=dict[str, str])]

Int32 = Annotated[int, Field(ge=-MAX_INT32 - 1, le=MAX_INT32), BeforeValidator(whole)]
Count = Annotated[int, Field(ge=0, le=MAX_INT32), BeforeValidator(whole)]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_INT32), BeforeValidator(whole)]
Seconds = Annotated[int, Field(ge=0, le=MAX_SECONDS), BeforeValidator(whole)]
PositiveSeconds = Annotated[int, Field(ge=1, le=MAX_SECONDS), BeforeValidator(whole)]
Duration = Annotated[str, _as_text(_duration)]
"""A Go duration, rounded up to whole seconds and written as "<seconds>s"."""

Quantity = Annotated[str, PlainValidator(checked_quantity, json_schema_input_type=str | float)]
"""A quantity that is checked but kept as it was written, because rounding depends on the resource."""
Resources = Annotated[dict[str, str], PlainValidator(_resources, json_schema_input_type=dict[str, str | float])]

FreeForm = Annotated[dict[str, Any], AfterValidator(plain)]
"""A mapping that is kept as it came, such as a check's output."""
