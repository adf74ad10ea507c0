"""Connections and transactions.

Locks are taken in one order: the apply lock, domains by name, the configuration gate, workloads by id (new ones by
name). Every setting is local to its transaction, so a transaction pooler may sit in front of Postgres.
"""

import logging
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
import psycopg
from sqlalchemy import Connection, Engine, Executable, create_engine, exc, text
from sqlalchemy.dialects.postgresql.psycopg import dialect

from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.errors import Unavailable
from queueing.model.lifecycle.journal import Journal
from queueing.store.operations import statistics
from queueing.store.postgres.pooling import pooling_of
from queueing.store.postgres.watchdog import Watchdog
from queueing.store.tables import REVISION

log = logging.getLogger(__name__)

T = TypeVar("T")

# Advisory locks are pairs of integers. The first spells "queu".
APPLY_LOCK, CONFIGURATION_GATE, MIGRATION_LOCK = (f"1903519093, {number}" for number in (1, 2, 3))

FROZEN_SECONDS = 10.0
"""A process that leaves its transaction waiting this long loses it, and with it its locks."""

_SETTINGS = {
    "lock_timeout": "5s",
    "statement_timeout": "55s",  # Before the watchdog cuts the connection, which a busy backend would not notice.
    # This frees the locks of a frozen process that says nothing.
    "idle_in_transaction_session_timeout": f"{FROZEN_SECONDS:g}s",
    "timezone": "UTC",
    # Every statement here has its index. `statistics` sees to it that Postgres plans anew when a table has grown.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",  # Unlike an index scan, it does not mark dead entries, and so reads them every time.
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
}
# This frees the locks of a frozen process that has stopped reading. Only Linux has the socket option: on macOS and
# Windows, Postgres would log "not supported" in every transaction. There, `end_frozen_sessions` frees those locks.
LIMIT_UNREAD_ANSWERS = f"""
    CASE WHEN strpos(version(), 'linux') > 0 THEN set_config('tcp_user_timeout', '{FROZEN_SECONDS:g}s', true) END"""
SET_UP = ", ".join(
    [*(f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items()), LIMIT_UNREAD_ANSWERS]
)
_MOMENT = """
    SELECT clock_timestamp(), (SELECT revision FROM catalog), (SELECT version_num FROM alembic_version),
           ARRAY(SELECT nextval('numbers') FROM generate_series(1, :numbers))
"""
# A backup may share our URL, but it copies.
OUR_SESSIONS = """
    pg_stat_activity WHERE datname = current_database() AND usename = session_user AND NOT starts_with(query, 'COPY ')
      AND (starts_with(application_name, 'queueing')
           OR application_name = nullif(current_setting('application_name'), ''))
"""
# No time-out ends a session whose client froze while sending a statement, or while receiving on a Unix socket.
# Only our own are ended, since a backup that waits for a slow disk looks just the same.
_END_FROZEN = f"""
    SELECT pid, application_name, pg_terminate_backend(pid) FROM {OUR_SESSIONS}
      AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
"""
_CLIENT: dict[str, Any] = {
    "connect_timeout": 5,
    "application_name": "queueing",
    "client_encoding": "UTF8",
    # A host that has vanished closes nothing, and by default the kernel takes from minutes to hours to notice.
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,  # libpq ignores it outside Linux, where the watchdog has to notice instead.
}
_LOCKED, _READ_ONLY = "55P03", "25006"
_CONTENDED = {"40001", "40P01", _LOCKED}  # and serialization failure, deadlock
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


class Disconnected(Contended):
    """The connection ended before the commit was sent."""


class StatementFailed(Unavailable):
    """Postgres is there, and gave up on a statement: it was cancelled, say, or memory or disk ran out."""


def as_json(value: object) -> str:
    """Rows travel as one JSON parameter: a single statement whatever their number, and the cheapest to encode."""
    return _encode(value).decode()


def conninfo_for(url: str) -> str:
    # libpq reads the URL, so that whatever psql accepts works here too.
    url = url.replace("postgresql+psycopg://", "postgresql://", 1)
    try:
        return psycopg.conninfo.make_conninfo("", **(_CLIENT | psycopg.conninfo.conninfo_to_dict(url)))
    except psycopg.ProgrammingError:
        raise Unavailable("The database URL cannot be read; write it as postgresql://USER:PASSWORD@HOST/NAME") from None


def engine_for(url: str, watchdog: Watchdog | None = None, **options: Any) -> Engine:
    conninfo = conninfo_for(url)

    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(conninfo)
        if watchdog is not None:
            watchdog.adopt(connection)
        if not pooling_of(connection).may_prepare:
            connection.prepare_threshold = None
        return connection

    return create_engine("postgresql+psycopg://", creator=connect, hide_parameters=True, **options)


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def _first_line(error: BaseException | None) -> str:
    return " ".join(str(error).split("\n")[0].split())


def unreachable(error: BaseException | None) -> Unavailable:
    cause = _first_line(error)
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

    def run_within(self, seconds: float, statement: str, **parameters: Any) -> None:
        """Gives the statement up, and keeps the transaction, if a lock takes longer than that to get."""
        usual = self.value("SELECT current_setting('lock_timeout')")
        set_limit = "SELECT set_config('lock_timeout', :limit, true)"
        with suppress(psycopg.errors.LockNotAvailable), self._cursor.connection.transaction():
            self.run(set_limit, limit=f"{seconds * 1000:.0f}ms")
            self.run(statement, **parameters)
            self.run(set_limit, limit=usual)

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
        values = [parameters[name] for name in names]
        self._database.bytes_sent += sum(len(value) for value in values if isinstance(value, str))
        return self._cursor.execute(compiled, values)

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
        self.watchdog = Watchdog(conninfo_for(url))
        """A server starts it, so that it never waits for Postgres without end."""
        pool = {"pool_size": connections, "max_overflow": 0, "pool_timeout": 10, "pool_use_lifo": True}
        self.engine = engine_for(url, self.watchdog, isolation_level=_USUAL, **pool)
        self.catalog = Catalog()
        """The newest that this process has seen."""
        self.bytes_sent = 0
        """Since the last look at the statistics. Rows travel as text, so it follows the growth of the tables."""

    def close(self) -> None:
        self.watchdog.stop()
        self.engine.dispose()

    def end_frozen_sessions(self) -> None:
        """Free the locks of any process of ours that froze halfway through a statement."""
        for pid, name, _ in self.statement(lambda transaction: transaction.rows(_END_FROZEN, seconds=FROZEN_SECONDS)):
            log.warning("Ended session %d (%s), whose process has left it waiting for %g s", pid, name, FROZEN_SECONDS)

    def statement(self, work: Callable[[Transaction], T]) -> T:
        """For a single statement that needs no settings. It commits by itself, in one round trip.

        It must be safe to run twice, because it is run again if its answer is lost.
        """
        return self.retrying(work, "AUTOCOMMIT")

    def plain_transaction(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """For work that needs neither the time nor the configuration."""

        def enter(transaction: Transaction) -> T:
            transaction.run(f"SELECT {SET_UP}")
            return work(transaction)

        return self.retrying(enter, isolation)

    def transaction(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """For work that makes no transition."""

        def enter(transaction: Transaction) -> T:
            transaction.observe()
            return work(transaction)

        return self.plain_transaction(enter, isolation)

    def workload_transaction(self, work: Callable[[Transaction], T], numbers: int = 0) -> T:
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
            except Contended as error:
                last = error
                if getattr(error.__cause__, "sqlstate", None) == _LOCKED:
                    self.end_frozen_sessions()  # Workers see to that too, but the only one may be the frozen one.
                if time.monotonic() > deadline:
                    break
                time.sleep(random.uniform(0, 0.01 * 2**attempt))
        if isinstance(last, Disconnected):
            raise unreachable(last.__cause__)
        raise Unavailable("What the request needs is locked by other work; nothing was changed, so try again")

    def once(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        result = self._transact(work, isolation)
        if self.bytes_sent >= statistics.LOOK_AFTER_BYTES:
            try:
                self.refresh_statistics()
            except Exception as error:  # The work is committed, so its caller must get the result.
                log.warning("The statistics of the tables were not refreshed: %r", error)
        return result

    def refresh_statistics(self, *, counting: bool = False) -> None:
        def work(transaction: Transaction) -> None:
            connection = driver_of(transaction.connection)
            connection.execute(f"SELECT {SET_UP}".encode())
            statistics.analyze_outgrown(connection, counting=counting)

        self.bytes_sent = 0
        self._transact(work, _USUAL)

    def _transact(self, work: Callable[[Transaction], T], isolation: str) -> T:
        driver, committing = None, False
        ticket = self.watchdog.enter()
        try:
            with self.engine.connect() as connection:
                driver = ticket.connection = driver_of(connection)
                if isolation != _USUAL:
                    connection.execution_options(isolation_level=isolation)
                # If the connection has died, the rollback fails too, and SQLAlchemy then renews the whole pool.
                with connection.begin():
                    result = work(Transaction(connection, self))
                    committing = True
                self.watchdog.answered_at = time.monotonic()
                return result
        except exc.TimeoutError:
            raise Unavailable("Every database connection is busy; try again shortly") from None
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            if (meaning := self._meaning_of(cause, driver, committing)) is None:
                raise
            raise meaning from cause
        finally:
            self.watchdog.leave(ticket)

    def _meaning_of(
        self, cause: BaseException | None, driver: psycopg.Connection[Any] | None, committing: bool
    ) -> Exception | None:
        """None when it is no passing trouble, and so a fault of ours."""
        state = getattr(cause, "sqlstate", None) or ""
        if driver is None:
            return unreachable(cause)
        if state in _CONTENDED:
            return Contended()
        if driver.closed and not committing:
            return Disconnected()  # A pooled connection may have died long ago.
        if driver.closed:
            return Unavailable(
                f"Postgres was lost during the commit ({_first_line(cause)}), so a change may or may not be stored; "
                "repeat the request"
            )
        if state == _READ_ONLY:
            self.engine.dispose()  # After a failover, new connections reach the new primary.
            return Unavailable("Postgres is read-only, as a standby is; try again shortly, or correct the database URL")
        if state in ("42P01", "42883"):
            return Unavailable("The database lacks this version's tables; run `queueing migrate`")
        # Class 54 is a limit of Postgres, which the same statement would meet again.
        if isinstance(cause, psycopg.OperationalError) and not state.startswith("54"):
            return StatementFailed(f"Postgres gave up ({_first_line(cause)}); nothing was changed, so try again")
        return None
