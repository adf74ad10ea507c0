"""Turns objects into the JSON rows that a statement expands with `json_populate_recordset`.

Postgres takes about as long to parse such a row as to write it. So a row has only the columns that its statement
uses, and leaves out the nulls.
"""

from collections.abc import Collection, Iterable
from operator import attrgetter

import msgspec
from sqlalchemy import Table


class Columns:
    """Some columns of a table, which are attributes of the objects too."""

    def __init__(self, table: Table, without: Collection[str] = ()) -> None:
        self._names = [str(each.name) for each in table.c if each.name not in without]
        self._values = attrgetter(*self._names)
        fields = [(name, object, None) for name in self._names]
        self._row = msgspec.defstruct("Row", fields, omit_defaults=True, gc=False)

    def of(self, objects: Iterable[object]) -> list[msgspec.Struct]:
        row, values = self._row, self._values
        return [row(*values(each)) for each in objects]

    def assignments(self, source: str, key: Collection[str]) -> str:
        """Returns the SET list that takes all but the key from the row called `source`."""
        return ", ".join(f"{name} = {source}.{name}" for name in self._names if name not in key)
