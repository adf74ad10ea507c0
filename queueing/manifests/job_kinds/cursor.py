"""Reads single fields of another project's object, whose other fields are not this service's to validate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from queueing.manifests import fields
from queueing.manifests.problems import Path, Problem, nearest, shown, within
from queueing.manifests.strict import MAX_FIELDS

MAX_ENTRIES = 128


@dataclass(frozen=True)
class Cursor:
    """A value, which is None if it is absent, with the path at which its problems are reported."""

    value: Any
    path: Path = ()

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {})

    def __getitem__(self, key: str) -> "Cursor":
        """Refuses a near miss of an absent field, since the default in its place would ask for the wrong quota."""
        entries = self.mapping()
        if len(entries) > MAX_FIELDS:
            raise self.problem(f"has more than {MAX_FIELDS} fields; remove those that do not belong")
        if key not in entries and (near := nearest(key, (str(each)[:100] for each in entries), cutoff=0.86)):
            raise Problem(f"is not a known field; did you mean {key}?", *self.path, near)
        return Cursor(entries.get(key), (*self.path, key))

    def problem(self, message: str) -> Problem:
        return Problem(message, *self.path)

    def required(self) -> "Cursor":
        if not self:
            raise self.problem("is required; add it")
        return self

    def mapping(self) -> dict[str, Any]:
        if not isinstance(self.value, dict | None):
            raise self.problem(f"must be a mapping, not {shown(self.value)}")
        return self.value or {}

    def entries(self) -> list["Cursor"]:
        if not isinstance(self.value, list | None):
            raise self.problem(f"must be a list, not {shown(self.value)}")
        if len(self.value or ()) > MAX_ENTRIES:
            raise self.problem(f"has too many entries; give at most {MAX_ENTRIES}")
        return [Cursor(each, (*self.path, index)) for index, each in enumerate(self.value or ())]

    def text(self) -> str:
        with within(*self.path):
            return "" if self.value is None else fields.text(self.value)

    def pod_set_name(self) -> str:
        given = self.required().text()
        with within(*self.path):
            return fields.short_name(given.lower())

    def count(self, default: int) -> int:
        with within(*self.path):
            number = default if self.value is None else fields.whole(self.value)
        if not 0 <= number <= fields.MAX_INT32:
            raise self.problem(f"must be from 0 to {fields.MAX_INT32}, not {shown(number)}")
        return number

    def is_true(self) -> bool:
        if (word := self.text().lower()) not in ("", "true", "false", "yes", "no", "on", "off"):
            raise self.problem(f"must be true or false, not {shown(self.value)}")
        return word in ("true", "yes", "on")


Runtimes = Callable[[str, str], dict[str, Any] | None]
"""Takes the kind and the name of a TrainJob's runtime, and returns its manifest if that is known."""


@dataclass(frozen=True)
class Work(Cursor):
    """A whole object that describes pods."""

    runtimes: Runtimes | None = None
