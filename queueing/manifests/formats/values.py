"""The values that JSON and YAML are read into, and the limits that hold for both formats."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Self

from queueing.manifests.problems import Path, Problem, printable, shown
from queueing.model.errors import Invalid

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_OBJECTS = 10_000
MAX_DIGITS = 308

TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep; flatten it"
TOO_MANY_VALUES = f"the input holds more than {MAX_VALUES:,} values; send it in parts"
TOO_MANY_OBJECTS = f"the input holds more than {MAX_OBJECTS:,} objects; apply it in parts"
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
UNSTORABLE_REMEDY = "contains NUL or half of a surrogate pair, which cannot be stored; remove it"

Lines = dict[int, tuple[Any, dict[str | int, int]]]
"""Each YAML mapping or list by its `id`, with the line of each entry. It is kept so that its `id` is not reused."""


@dataclass(slots=True)
class Spent:
    """What the files of one request have used of the limits, which they share."""

    values: int = 0
    characters: int = 0


class Number(float):
    """A number whose spelling a float would lose, such as 1.10 or 1e3. `str` gives it as it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __getnewargs__(self) -> tuple[Any]:
        return (self.text,)

    def __str__(self) -> str:
        return self.text


def read_decimal(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise Invalid(f"{shown(text)} is not a finite number; write a smaller one, or put it in quotes if it is text")
    return number if repr(number) == text else Number(text)


def plain(value: Any) -> Any:
    """Returns the same value in built-in types alone, which every encoder takes."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    # Many readers of JSON, our own included, fail on a longer one, and then on all that is stored with it.
    if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
        raise Problem(f"holds a number of more than {MAX_DIGITS} digits; put it in quotes")
    return float(value) if isinstance(value, Number) else value


@dataclass(frozen=True, slots=True)
class Document:
    """One object of a file or a request body, and where it came from."""

    value: Any
    source: str | None = None
    number: int = 1
    line: int | None = None
    item: int | None = None
    """Its position, from 1, if the document is an array or a List."""
    lines: Lines = field(default_factory=dict, repr=False, compare=False)

    def lines_in(self, value: Any) -> dict[str | int, int]:
        return self.lines.get(id(value), (value, {}))[1]

    def line_of(self, path: Path) -> int | None:
        """Returns the line of a field, or of the nearest thing around it that was written."""
        value, line = self.value, self.line
        for step in path:
            if step not in (lines := self.lines_in(value)):
                break
            value, line = value[step], lines[step]
        return line

    def where(self, path: Path = ()) -> str:
        return place(self.source, self.number, self.line_of(path), self.item)


def place(source: str | None, number: int, line: int | None, item: int | None = None) -> str:
    parts = (source and printable(source), f"document {number}", item and f"item {item}", line and f"line {line}")
    return ", ".join(str(part) for part in parts if part)
