"""Turns objects into the JSON rows that a statement expands with `json_populate_recordset`.

Postgres takes about as long to parse such a row as to write it. So a row has only the columns that its statement
uses, and leaves out the nulls. A value that all rows share is sent once.
"""

from collections.abc import Collection, Iterable
from operator import attrgetter

import msgspec
from sqlalchemy import JSON, Table

from queueing.store.transaction import as_json

_WORTH_SHARING = 4
"""With fewer rows, finding the shared values costs more than it saves."""


class Columns:
    """Some columns of a table, which are attributes of the objects too."""

    def __init__(self, table: Table, without: Collection[str] = ()) -> None:
        self._table = table.name
        self._names = [str(each.name) for each in table.c if each.name not in without]
        self._is_json = [isinstance(table.c[name].type, JSON) for name in self._names]
        self._values = attrgetter(*self._names)
        fields = [(name, object, None) for name in self._names]
        self._row = msgspec.defstruct("Row", fields, omit_defaults=True, gc=False)

    def of(self, objects: Iterable[object]) -> str:
        """Returns the shared values on one line and the rows on the next, or nothing if there are no rows."""
        rows = list(map(self._values, objects))
        if not rows:
            return ""
        shared, columns = {}, list(zip(*rows, strict=True))
        if len(rows) >= _WORTH_SHARING:
            nulls = (None,) * len(rows)
            for index, column in enumerate(columns):
                if _is_uniform(column, self._is_json[index]):
                    shared[self._names[index]], columns[index] = column[0], nulls
        return f"{as_json(shared)}\n{as_json(list(map(self._row, *columns)))}"

    def rows(self, parameter: str) -> str:
        """Returns the SQL that expands what `of` has returned. Compact JSON has no line break of its own."""
        shared, own = (f"CAST(split_part(CAST(:{parameter} AS text), chr(10), {line}) AS json)" for line in (1, 2))
        return f"json_populate_recordset(json_populate_record(NULL::{self._table}, {shared}), {own})"

    def assignments(self, source: str, key: Collection[str]) -> str:
        """Returns the SET list that takes all but the key from the row called `source`."""
        return ", ".join(f"{name} = {source}.{name}" for name in self._names if name not in key)


def _is_uniform(column: tuple[object, ...], is_json: bool) -> bool:
    repeated = column[:1] * len(column)
    # Equal values can differ as JSON: in the order of their keys, or as 1 differs from 1.0.
    return column == repeated and (not is_json or as_json(column) == as_json(repeated))
