"""Words the errors in users' input. Each message names the object, the field's path and the remedy."""

import difflib
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from queueing.model.errors import Invalid

Path = tuple[str | int, ...]
_SECRET = re.compile(r"whsec_[A-Za-z0-9+/=]+")


class Problem(ValueError):
    """An error in one field. It becomes an `Invalid` where the object is known.

    The message reads on from the field's name ("is required"), or opens with the quoted value.
    """

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.message = message
        self.path: Path = path

    def about(self, what: str) -> Invalid:
        field = without_secrets(field_path(self.path))
        return Invalid(sentence(what, self.path, self.message), field=field or None)


@contextmanager
def within(*path: str | int) -> Iterator[None]:
    """Puts `path` before the path of any problem that the block raises."""
    try:
        yield
    except Problem as problem:
        raise Problem(problem.message, *path, *problem.path) from None
    except Invalid as error:
        raise Problem(error.detail, *path) from None


def sentence(what: str, path: Path, message: str) -> str:
    subject = f"{what}: {field_path(path)}" if path else what
    return without_secrets(subject + (": " if message[0] in "'\"" else " ") + message)


def without_secrets(text: str) -> str:
    # A misplaced secret can turn up as any value, or as part of a key.
    return _SECRET.sub("whsec_...", text)


def field_path(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{printable(step)}" for step in path)
    return "".join(steps).removeprefix(".")


def printable(text: str) -> str:
    """Returns users' text, cut short and with control characters escaped."""
    text = text if len(text) <= 320 else text[:80] + "..."
    return text if text.isprintable() else repr(text)[1:-1]


def shown(value: object) -> str:
    match value:
        case str():
            return repr(value if len(value) <= 80 else value[:80] + "...")
        case None:
            return "empty"
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)[:80]
        case dict():
            return "a mapping"
        case _:
            return "a list"


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if near := nearest(word, choices):
        return f"did you mean {near}?"
    return f"use one of {', '.join(choices)}" if choices else "remove it"


def require_unique(entries: Iterable[tuple[Hashable, Path]], remedy: str = "list it once") -> None:
    seen = set()
    for entry, path in entries:
        if entry in seen:
            raise Problem(f"{shown(entry)} appears twice; {remedy}", *path)
        seen.add(entry)
