"""Connections and transactions.

Locks are taken in one order: the apply lock, domains by name, the configuration gate, workloads by id (new ones by
name). Every setting is local to its transaction, so a transaction pooler may sit in front of Postgres.
"""

import random
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
import psycopg
from sqlalchemy import Connection, Engine, Executable, create_engine, exc, text
from sqlalchemy.dialects.postgresql.psycopg import dialect

from queueing.model.catalog import Catalog
from queueing.model.errors import Unavailable
from queueing.model.lifecycle.journal import Journal
from queueing.model.manifest import Key
from queueing.store.tables import REVISION

T = TypeVar("T")

# Advisory locks are pairs of integers. The first spells "queu".
APPLY_LOCK, CONFIGURATION_GATE, MIGRATION_LOCK = (f"1903519093, {number}" for number in (1, 2, 3))

_SETTINGS = {
    "lock_timeout": "5s",
    # These two free the locks of a frozen process: one that says nothing, and one that has stopped reading.
    "idle_in_transaction_session_timeout": "10s",
    "tcp_user_timeout": "10s",
    "timezone": "UTC",
    # Tables swing between empty and huge faster than statistics follow, and every statement here has its index.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",  # Unlike an index scan, it does not mark dead entries, and so reads them every time.
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
}
SET_UP = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items())
_MOMENT = """
    SELECT clock_timestamp(), (SELECT revision FROM catalog), (SELECT version_num FROM alembic_version),
           ARRAY(SELECT nextval('numbers') FROM generate_series(1, :numbers))
"""
_CONTENDED = {"40001", "40P01", "55P03"}  # serialization failure, deadlock, lock not available
_ATTEMPTS = 4
_USUAL = "READ COMMITTED"

_encode = msgspec.json.Encoder().encode


@cache
def _for_driver(statement: str) -> tuple[bytes, list[str]]:
    """With numbered parameters, and their names. Going through SQLAlchemy each time costs as much as Postgres does."""
    compiled = text(statement).compile(dialect=dialect(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
    return str(compiled).encode(), compiled.positiontup or []


class Contended(Exception):
    """Another transaction got there first. Nothing was stored, and trying again is safe."""


def as_json(value: object) -> str:
    """Rows travel as one JSON parameter: a single statement whatever their number, and the cheapest to encode."""
    return _encode(value).decode()


def conninfo_for(url: str) -> str:
    # libpq reads the URL, so that whatever psql accepts works here too.
    url = url.replace("postgresql+psycopg://", "postgresql://", 1)
    defaults: dict[str, Any] = {"connect_timeout": 5, "application_name": "queueing", "client_encoding": "UTF8"}
    try:
        return psycopg.conninfo.make_conninfo("", **(defaults | psycopg.conninfo.conninfo_to_dict(url)))
    except psycopg.ProgrammingError:
        raise Unavailable("The database URL cannot be read; write it as postgresql://USER:PASSWORD@HOST/NAME") from None


def engine_for(url: str, **options: Any) -> Engine:
    conninfo = conninfo_for(url)
    return create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(conninfo), hide_parameters=True, **options
    )


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def unreachable(error: BaseException | None) -> Unavailable:
    cause = " ".join(str(error).split("\n")[0].split())
    is_refusal = "authentication failed" in cause or "does not exist" in cause
    return Unavailable(
        f"Postgres is not reachable ({cause}); {'correct the database URL' if is_refusal else 'try again shortly'}"
    )


class Transaction:
    now: datetime
    """The database's time, so that all processes agree on it."""
    catalog: Catalog

    def __init__(self, connection: Connection, database: "Database") -> None:
        self.connection = connection
        self._cursor = psycopg.RawCursor(driver_of(connection))
        self._database = database
        # Taken before any statement, so that it cannot be newer than what this transaction sees.
        self._cached = database.catalog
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

    def observe(self, numbers: int = 0) -> None:
        """Read the time and the configuration, and draw ahead the numbers that the transaction is known to need."""
        self.now, revision, schema, drawn = self.rows(_MOMENT, numbers=numbers)[0]
        if schema != REVISION:
            remedy = "run `queueing migrate`" if (schema or "") < REVISION else "upgrade this process"
            raise Unavailable(f"The database has schema {schema}, and this process needs {REVISION}; {remedy}")
        self._numbers = drawn[::-1]
        self.catalog = self._cached if revision == self._cached.revision else self._read_catalog(revision)

    def draw(self) -> int:
        if not self._numbers:
            self._block *= 4
            drawn = self.value("SELECT array_agg(nextval('numbers')) FROM generate_series(1, :n)", n=self._block)
            self._numbers = drawn[::-1]
        return self._numbers.pop()

    def allow_scans(self) -> None:
        """For reports, which read much of a table, and are best left to the planner."""
        names = ("plan_cache_mode", "enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin")
        self.run("SELECT " + ", ".join(f"set_config('{name}', NULL, true)" for name in names))

    def discard(self) -> None:
        self._cursor.connection.rollback()

    def journal(self) -> Journal:
        return Journal(self.catalog, self.now, self.draw)

    def _execute(self, statement: str, parameters: dict[str, Any]) -> psycopg.RawCursor[Any]:
        compiled, names = _for_driver(statement)
        return self._cursor.execute(compiled, [parameters[name] for name in names])

    def _read_catalog(self, revision: int) -> Catalog:
        restored = revision < self._cached.revision
        base = Catalog() if restored else self._cached
        rows = self.rows(
            "SELECT kind, namespace, name, body::text, revision FROM objects WHERE revision > :seen", seen=base.revision
        )
        changes = {Key(*row[:3]): row[3] and msgspec.json.decode(row[3]) for row in rows}
        catalog = base.changed(max([revision, *(row[4] for row in rows)]), changes)
        if restored or catalog.revision > self._database.catalog.revision:
            self._database.catalog = catalog
        return catalog


class Database:
    def __init__(self, url: str, connections: int = 8) -> None:
        self.url = url
        self.engine = engine_for(
            url, isolation_level=_USUAL, pool_size=connections, max_overflow=0, pool_timeout=10, pool_use_lifo=True
        )
        self.catalog = Catalog()
        """The newest that this process has seen."""

    def close(self) -> None:
        self.engine.dispose()

    def statement(self, work: Callable[[Transaction], T]) -> T:
        """For a single statement that needs no settings. It commits by itself, in one round trip."""
        return self.retrying(work, "AUTOCOMMIT")

    def glance(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """For work that needs neither the time nor the configuration."""

        def enter(transaction: Transaction) -> T:
            transaction.run(f"SELECT {SET_UP}")
            return work(transaction)

        return self.retrying(enter, isolation)

    def read(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """For work that makes no transition."""

        def enter(transaction: Transaction) -> T:
            transaction.observe()
            return work(transaction)

        return self.glance(enter, isolation)

    def write(self, work: Callable[[Transaction], T], numbers: int = 0) -> T:
        """For transitions. The configuration cannot change until it ends."""

        def enter(transaction: Transaction) -> T:
            transaction.run(f"SELECT {SET_UP}, pg_advisory_xact_lock_shared({CONFIGURATION_GATE})")
            transaction.observe(numbers)
            return work(transaction)

        return self.retrying(enter)

    def retrying(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        deadline = time.monotonic() + 8
        for attempt in range(_ATTEMPTS):
            try:
                return self.once(work, isolation)
            except Contended:
                if time.monotonic() > deadline:
                    break
                time.sleep(random.uniform(0, 0.01 * 2**attempt))
        raise Unavailable("What the request needs is locked by other work; nothing was changed, so try again")

    def once(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        driver, committing = None, False
        try:
            with self.engine.connect() as connection:
                if isolation != _USUAL:
                    connection.execution_options(isolation_level=isolation)
                driver = driver_of(connection)
                # If the connection has died, the rollback fails too, and SQLAlchemy then renews the whole pool.
                with connection.begin():
                    result = work(Transaction(connection, self))
                    committing = True
                return result
        except exc.TimeoutError:
            raise Unavailable("Every database connection is busy; try again shortly") from None
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            state, lost = getattr(cause, "sqlstate", None), driver is not None and driver.closed
            # A pooled connection may have died long ago. Only a commit's fate is unknown.
            if state in _CONTENDED or (lost and not committing):
                raise Contended from error
            if state in ("42P01", "42883"):
                raise Unavailable("The database lacks this version's tables; run `queueing migrate`") from error
            if isinstance(cause, psycopg.OperationalError) or lost:
                raise unreachable(cause) from error
            raise
