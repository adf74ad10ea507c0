"""Finds a table's header and its delimiter, and splits its lines into cells."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from queueing.manifests.problems import printable
from queueing.model.errors import Invalid
from queueing.simulation.tables.columns import Column, is_header, is_sacct, plain
from queueing.simulation.trace import COMMENTS

_DELIMITERS = "|\t,;"
_MAX_HEADER_LENGTH = 2**16
_FREE_TEXT = frozenset(
    ("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra", "submitline", "workdir")
)
"""sacct quotes nothing, and these fields may hold its delimiter."""


class Header(NamedTuple):
    line: int
    headings: list[str]
    delimiter: str
    has_quotes: bool


def find_header(lines: Iterable[tuple[int, str]], choices: Mapping[str, str]) -> Header | None:
    """A title may come first. A comment is taken for the header only if no other line is one."""
    for number, line in sorted(lines, key=lambda each: each[1].startswith(COMMENTS)):
        for delimiter in _DELIMITERS if len(line) < _MAX_HEADER_LENGTH else "":
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                if len(cells) > 1 and is_header(cells, choices):
                    return Header(number, [each.strip() for each in cells], delimiter, delimiter != "|" or '"' in line)
    return None


def rows(
    lines: Iterable[tuple[int, str]], source: str, header: Header, columns: Mapping[str, Column]
) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows below the header, each with the number of its first line. No line may have been left out."""
    reader = csv.reader(
        (line for number, line in lines if number > header.line),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if header.has_quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number, width = header.line + 1, len(header.headings)
    try:
        for written in reader:
            cells = [each.strip() for each in written]
            # Exports that were joined with `cat` each bring their header.
            if any(cells) and cells != header.headings and not (len(cells) < width and cells[0].startswith(COMMENTS)):
                place = f"{source}, line {number}"
                yield number, cells if len(cells) == width else _fitted(cells, header, columns, place)
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise Invalid(f"{source}, line {number}: not valid CSV ({error}); look for a quote that is left open") from None


def _fitted(cells: list[str], header: Header, columns: Mapping[str, Column], place: str) -> list[str]:
    width = len(header.headings)
    problem = f"{place}: it has {len(cells)} cells, and the header on line {header.line} has {width}"
    if len(cells) < width:
        raise Invalid(f"{problem}; complete the line or remove it")
    free = [at for at, each in enumerate(header.headings) if plain(each) in _FREE_TEXT]
    if header.has_quotes or not free:
        if header.delimiter not in ",;" and not any(cells[width:]):
            return cells
        other = ", or run sacct without --delimiter" if is_sacct(header.headings) and header.delimiter != "|" else ""
        raise Invalid(f"{problem}; put quotes around a cell that holds {header.delimiter!r}{other}")
    if any(free[0] < each.place < free[-1] for each in columns.values()):
        names = ", ".join(printable(header.headings[at]) for at in free)
        raise Invalid(f"{problem}; any of {names} could hold a '|', so leave them out of sacct's --format")
    end = free[0] + len(cells) - width + 1
    return [*cells[: free[0]], "|".join(cells[free[0] : end]), *cells[end:]]
