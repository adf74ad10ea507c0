"""Prints lines, tables, JSON and YAML. It escapes control characters, so that users' text cannot drive the terminal."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, TextIO

from queueing.escaping import escaped

_GAP = "   "


class Format(StrEnum):
    TABLE = "table"
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"

    @property
    def is_table(self) -> bool:
        return self in (Format.TABLE, Format.WIDE)


def say(text: str = "") -> None:
    print(escaped(text), flush=True)


def note(text: str) -> None:
    """Prints to standard error, so that the text stays out of a pipe."""
    print(escaped(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    _print_wrapped(text, "error: ", "  ", sys.stderr)


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        _print_wrapped(text, "warning: ", "  ", sys.stderr)


def say_wrapped(text: str, first: str = "", rest: str = "") -> None:
    _print_wrapped(text, first, rest, sys.stdout)


def _print_wrapped(text: str, first: str, rest: str, stream: TextIO) -> None:
    """Wraps the text on a terminal, and keeps it on one line in a pipe."""
    line = first + escaped(text)
    if stream.isatty():
        width = max(shutil.get_terminal_size().columns, len(rest) + 20)
        line = textwrap.fill(line, width, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False)
    print(line, file=stream, flush=True)


def print_fields(fields: Mapping[str, object]) -> None:
    """Prints the fields that have a value, aligned."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, given)) + 3
    for name, value in given.items():
        say_wrapped(str(value), f"{name}:".ljust(width), " " * width)


class Table:
    """A table that grep and awk can read: each row is one line, never wrapped or cut, and no cell is empty.

    Rows may be added in batches. Columns never shrink, and start at the `least` widths given for their headings.
    """

    def __init__(self, headings: Sequence[str], indent: str = "", least: Mapping[str, int] | None = None) -> None:
        self._unprinted = [list(headings)]
        self._widths = [(least or {}).get(heading, 0) for heading in headings]
        self._indent = indent

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        from rich.cells import cell_len, set_cell_size

        if not (lines := [["-" if cell in (None, "") else escaped(cell) for cell in row] for row in rows]):
            return
        lines, self._unprinted = self._unprinted + lines, []
        self._widths = [max(width, *map(cell_len, cells)) for width, *cells in zip(self._widths, *lines, strict=True)]
        for line in lines:
            print(self._indent + _GAP.join(map(set_cell_size, line, self._widths)).rstrip())
        sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    Table(headings, indent).add(rows)


def print_section(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a titled table without its empty columns, or nothing if it has no rows."""
    if lines := list(rows):
        used = [index for index in range(len(headings)) if any(line[index] not in (None, "") for line in lines)]
        say()
        say(f"{title}:")
        print_table([headings[index] for index in used], ([line[index] for index in used] for line in lines), "  ")


def print_document(document: Any, form: Format, *, streamed: bool = False) -> None:
    """Prints JSON or YAML, escaping all but printable ASCII. In a stream, each JSON document takes one line."""
    if form is Format.JSON:
        print(json.dumps(document, indent=None if streamed else 2), flush=True)
    else:
        print(as_yaml(document, explicit_start=streamed), end="", flush=True)


def print_list(items: Iterable[Any], form: Format) -> bool:
    """Prints what `print_document` would for a List, an item at a time. Returns whether there was any."""
    envelope, remaining = {"apiVersion": "v1", "kind": "List"}, iter(items)
    if (first := next(remaining, None)) is None:
        print_document(envelope | {"items": []}, form)
        return False
    if form is Format.YAML:
        print(as_yaml(envelope | {"items": [first]}), end="")
        for item in remaining:
            print(as_yaml([item]), end="")
    else:
        closing = "\n  ]\n}"
        print(json.dumps(envelope | {"items": [first]}, indent=2).removesuffix(closing), end="")
        for item in remaining:
            print(",\n" + textwrap.indent(json.dumps(item, indent=2), "    "), end="")
        print(closing)
    sys.stdout.flush()
    return True


def as_yaml(document: Any, *, explicit_start: bool = False) -> str:
    import yaml

    # The round trip through JSON leaves plain types and no shared values, so YAML writes no tags or anchors.
    return yaml.dump(
        json.loads(json.dumps(document)), Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=explicit_start
    )
