"""One open transaction: its statements, the database's time, and the configuration that it sees."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, Protocol

import msgspec
import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, Executable, text
from sqlalchemy.dialects.postgresql.psycopg import dialect

from queueing.manifests import compiler
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.errors import Unavailable
from queueing.model.lifecycle.journal import Journal
from queueing.store.postgres.session_settings import ALLOW_SCANS
from queueing.store.tables import REVISION

_MOMENT = """
    SELECT clock_timestamp(), (SELECT version_num FROM alembic_version),
           (SELECT revision FROM catalog), (SELECT coalesce(max(version), 0) FROM node_statuses),
           ARRAY(SELECT nextval('numbers') FROM generate_series(1, :numbers))
"""
# It is one statement, so that the objects and the statuses are of the same moment. A status has no kind.
_CATALOG_CHANGES = """
    SELECT kind, namespace, name, body::text, revision, has_ended FROM objects WHERE revision > :revision
    UNION ALL SELECT NULL, NULL, node, status::text, version, NULL FROM node_statuses WHERE version > :status_version
"""

_MANY_ROWS = 1000
_SHARED_BYTES = 700
"""About as much of a new workload is sent only once for a batch. The tables grow by it all the same."""

Writes = dict[str, tuple[str, Any]]
"""Statements, each with the value of its one parameter, by that one's name. Another can read it as `write_NAME`."""

_encode = msgspec.json.Encoder().encode


@cache
def _for_driver(statement: str) -> tuple[bytes, list[str]]:
    """Returns it with numbered parameters, and their names. SQLAlchemy would cost as much each time as Postgres."""
    compiled = text(statement).compile(dialect=dialect(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
    return str(compiled).encode(), compiled.positiontup or []


def as_json(value: object) -> str:
    """Rows travel as one JSON parameter: a single statement whatever their number, and the cheapest to encode."""
    return _encode(value).decode()


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def roll_back(driver: psycopg.Connection[Any]) -> None:
    """The driver's own method forgets every prepared statement, and each would be planned several times again."""
    if driver.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
        with suppress(psycopg.OperationalError):  # A lost connection has no transaction either.
            driver.pgconn.exec_(b"ROLLBACK")


class ProcessState(Protocol):
    """What the transactions of one process share."""

    catalog: Catalog
    bytes_sent: int


class Transaction:
    now: datetime
    """The database's time, so that all processes agree on it."""
    catalog: Catalog
    notices: set[str] | None = None
    """The topics of the notification that follows the commit, if one does."""

    def __init__(self, connection: Connection, process: ProcessState) -> None:
        self.connection = connection
        self._cursor = psycopg.RawCursor(driver_of(connection))
        self._process = process
        # It is taken before any statement, so that it cannot be newer than what this transaction sees.
        self._cached = process.catalog
        self._numbers: list[int] = []
        self._block = 16

    def rows(self, statement: str | Executable, **parameters: Any) -> Sequence[Sequence[Any]]:
        if isinstance(statement, str):
            return self._execute(statement, parameters).fetchall()
        return self.connection.execute(statement, parameters).all()

    def value(self, statement: str | Executable, **parameters: Any) -> Any:
        rows = self.rows(statement, **parameters)
        return rows[0][0] if rows else None

    def run(self, statement: str, **parameters: Any) -> int:
        return self._execute(statement, parameters).rowcount

    def write(self, writes: Writes) -> None:
        """Runs as one statement those whose value is not empty. A value is sent as JSON, unless it is text."""
        if writes := {name: write for name, write in writes.items() if write[1]}:
            steps = ", ".join(f"write_{name} AS ({statement})" for name, (statement, _) in writes.items())
            values = {name: value if isinstance(value, str) else as_json(value) for name, (_, value) in writes.items()}
            self.run(f"WITH {steps} SELECT 1", **values)

    def notify(self, topics: Iterable[str] = ()) -> None:
        """Wakes, after the commit, the requests that wait for events, for `/v1/settled` or for those notices."""
        self.notices = {*(self.notices or ()), *topics}

    def run_within(self, seconds: float, statement: str, **parameters: Any) -> None:
        """Gives the statement up, and keeps the transaction, if a lock takes longer than that to get."""
        usual = self.value("SELECT current_setting('lock_timeout')")
        set_limit = "SELECT set_config('lock_timeout', :limit, true)"
        with suppress(psycopg.errors.LockNotAvailable), self._cursor.connection.transaction():
            self.run(set_limit, limit=f"{seconds * 1000:.0f}ms")
            self.run(statement, **parameters)
            self.run(set_limit, limit=usual)

    def observe(self, numbers: int = 0) -> None:
        """Reads the time and the catalog, and draws ahead the numbers that the transaction is known to need."""
        self.now, schema, revision, status_version, drawn = self.rows(_MOMENT, numbers=numbers)[0]
        if schema != REVISION:
            remedy = "run `queueing migrate`" if (schema or "") < REVISION else "upgrade this process"
            raise Unavailable(f"The database has schema {schema}, and this process needs {REVISION}; {remedy}")
        self._numbers = drawn[::-1]
        if (revision, status_version) != _versions(self._cached):
            self._cached = self._read_catalog(revision, status_version)
        self.catalog = self._cached

    def draw(self) -> int:
        if not self._numbers:
            self._block *= 4
            drawn = self.value("SELECT array_agg(nextval('numbers')) FROM generate_series(1, :n)", n=self._block)
            self._numbers = drawn[::-1]
        return self._numbers.pop()

    def allow_scans(self) -> None:
        """Restores the planner's defaults, for reports that read much of a table."""
        self._cursor.execute(ALLOW_SCANS, prepare=False)

    def expect_new_rows(self, count: int) -> None:
        """Has Postgres plan anew before a large insert.

        A foreign key's check keeps the plan that it got while the table was nearly empty, which may read a whole
        index for each row.
        """
        self._process.bytes_sent += (count - 1) * _SHARED_BYTES
        if count > _MANY_ROWS:
            self._cursor.execute(b"DISCARD PLANS", prepare=False)

    def discard(self) -> None:
        roll_back(self._cursor.connection)
        self.notices = None

    def journal(self) -> Journal:
        return Journal(self.catalog, self.now, self.draw)

    def _execute(self, statement: str, parameters: dict[str, Any]) -> psycopg.RawCursor[Any]:
        compiled, names = _for_driver(statement)
        values = [parameters[name] for name in names]
        self._process.bytes_sent += sum(len(value) for value in values if isinstance(value, str))
        return self._cursor.execute(compiled, values)

    def _read_catalog(self, revision: int, status_version: int) -> Catalog:
        """Reads only what has changed since the cached catalog, unless the database was restored from a backup."""
        restored = revision < self._cached.revision or status_version < self._cached.status_version
        catalog = Catalog() if restored else self._cached
        changes, statuses = {}, {}
        rows = self.rows(_CATALOG_CHANGES, revision=catalog.revision, status_version=catalog.status_version)
        for kind, namespace, name, json, version, has_ended in rows:
            if kind:
                key, revision = Key(kind, namespace, name), max(revision, version)
                manifest = compiler.manifest(key, json) if json else None
                changes[key] = msgspec.structs.replace(manifest, has_ended=True) if manifest and has_ended else manifest
            else:
                status_version = max(status_version, version)
                if json:
                    statuses[name] = compiler.node_status(json)
        if revision != catalog.revision:
            catalog = catalog.changed(revision, changes)
        catalog = catalog.with_statuses(status_version, statuses)
        if restored or _versions(catalog) > _versions(self._process.catalog):
            self._process.catalog = catalog
        return catalog


def _versions(catalog: Catalog) -> tuple[int, int]:
    return catalog.revision, catalog.status_version
