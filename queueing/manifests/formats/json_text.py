"""Reads JSON: one value, or several in a row as jq and JSON Lines give them."""

import json
import re
from collections import Counter
from typing import Any, NoReturn

from queueing.manifests.formats import values
from queueing.manifests.problems import Problem, printable, shown, without_secrets
from queueing.model.errors import Invalid, TooLarge

_SPACE = re.compile(r"[ \t\r\n]*")
_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


class DuplicateKey(Invalid):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise DuplicateKey(f"the key {shown(key)} has a duplicate in the same object; keep one of them")
    return fields


def _constant(word: str) -> NoReturn:
    raise Invalid(f"{word} is not a finite number; write a number, or put it in quotes if it is text")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=values.read_decimal, parse_constant=_constant)


def read_json(text: str, source: str | None, spent: values.Spent) -> list[tuple[Any, int]]:
    """Returns each value with its first line. Text that is not JSON raises `json.JSONDecodeError`."""
    try:
        return _read(text, spent)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise Problem(values.TOO_DEEP).about(_name(source)) from None
    except Problem as problem:
        raise problem.about(_name(source)) from None
    except Invalid as error:
        raise type(error)(without_secrets(f"{_name(source)}: {error.detail}")) from None
    except ValueError:  # Python limits the digits of an integer.
        raise Problem("holds a number with too many digits; shorten it").about(_name(source)) from None


def _name(source: str | None) -> str:
    return printable(source or "the input")


def _read(text: str, spent: values.Spent) -> list[tuple[Any, int]]:
    containers = text.count("{") + text.count("[")
    found: list[tuple[Any, int]] = []
    line, counted, start = 1, 0, len(text) - len(text.lstrip(" \t\r\n"))
    # This estimates the count before any memory is spent: a value follows each comma and each opening bracket.
    count = containers + text.count(",")
    if spent.values + count > values.MAX_VALUES and text.startswith(("{", "["), start):
        raise TooLarge(values.TOO_MANY_VALUES)
    while start < len(text):
        if found and text[start] not in "{[":
            raise json.JSONDecodeError("Extra data", text, start)
        value, end = _DECODER.raw_decode(text, start)
        line, counted = line + text.count("\n", counted, start), start
        found.append((value, line))
        if len(found) > values.MAX_OBJECTS:
            raise TooLarge(values.TOO_MANY_OBJECTS)
        start = space.end() if (space := _SPACE.match(text, end)) else end
    # Most bodies are cleared by these two cheap tests, and are never walked.
    if containers > values.MAX_DEPTH:
        _check_depth([value for value, _ in found])
    if "\\u" in text and _SUSPECT_ESCAPE.search(text):
        for value, _ in found:
            _check_text(value)
    spent.values += count
    spent.characters += len(text)
    return found


def _check_depth(level: list[Any]) -> None:
    for _ in range(values.MAX_DEPTH + 1):
        containers = [each for each in level if type(each) is dict or type(each) is list]
        if not containers:
            return
        level = [item for each in containers for item in (each.values() if type(each) is dict else each)]
    raise Problem(values.TOO_DEEP)


def _check_text(value: Any) -> None:
    if isinstance(value, str) and values.UNSTORABLE.search(value):
        raise Problem(values.UNSTORABLE_REMEDY)
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                _check_text(step)
                _check_text(item)
            except Problem as problem:
                raise Problem(problem.message, step, *problem.path) from None
