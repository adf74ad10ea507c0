"""Everything that commands print goes through here, so that users' text cannot drive the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"


def escaped(text: object) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(text: str) -> None:
    print(escaped(text), flush=True)


def note(text: str) -> None:
    """For the person, not for the pipe."""
    print(escaped(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    note(f"error: {text}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """One line a row, never wrapped or cut, and no empty cell: grep and awk can read it."""
    from rich.cells import cell_len, set_cell_size

    lines = [list(headings), *(["-" if cell in (None, "") else escaped(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(indent + "   ".join(map(set_cell_size, line, widths)).rstrip())


def print_document(document: Any, form: Format) -> None:
    """Both forms escape all that is not printable ASCII."""
    if form is Format.JSON:
        print(json.dumps(document, indent=2))
    else:
        import yaml

        print(yaml.safe_dump(document, sort_keys=False), end="")
