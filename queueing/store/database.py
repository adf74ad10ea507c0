"""The pool of connections to Postgres, the kinds of transaction, and what is retried after which failure."""

import logging
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from sqlalchemy import Connection, Engine, create_engine, exc

from queueing.model.config.catalog import Catalog
from queueing.model.errors import Unavailable
from queueing.store import locks
from queueing.store.operations import statistics
from queueing.store.postgres import hosts, notifications
from queueing.store.postgres.pooling import pooling_of
from queueing.store.postgres.session_settings import FROZEN_SECONDS, IS_ON_LINUX, SET_UP, SET_UP_ON_LINUX
from queueing.store.postgres.watchdog import Watchdog
from queueing.store.transaction import Transaction, driver_of, roll_back

log = logging.getLogger(__name__)

T = TypeVar("T")

# A backup may share our URL, so sessions that run COPY are left out.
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
_LOCKED, _READ_ONLY, _DISK_FULL = "55P03", "25006", "53100"
_CONTENDED = {"40001", "40P01", _LOCKED}  # The others are a serialization failure and a deadlock.
_ATTEMPTS = 4
_USUAL = "READ COMMITTED"


class Contended(Exception):
    """Another transaction got there first. Nothing was stored, and trying again is safe."""


class Disconnected(Contended):
    """The connection ended before the commit was sent."""


class StatementFailed(Unavailable):
    """Postgres is there, and gave up on a statement: it was cancelled, say, or memory ran out."""


def conninfo_for(url: str) -> str:
    # libpq reads the URL, so that whatever psql accepts works here too.
    url = url.replace("postgresql+psycopg://", "postgresql://", 1)
    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
        # By default the first host that answers is used, even if it is a standby.
        primary = {"target_session_attrs": "read-write"} if hosts.count(given) > 1 else {}
        return psycopg.conninfo.make_conninfo("", **(_CLIENT | primary | given))
    except psycopg.ProgrammingError:
        raise Unavailable("The database URL cannot be read; write it as postgresql://USER:PASSWORD@HOST/NAME") from None


def engine_for(url: str, watchdog: Watchdog | None = None, **options: Any) -> Engine:
    conninfo = conninfo_for(url)

    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(conninfo if watchdog is None else watchdog.hosts.conninfo())
        if watchdog is not None:
            watchdog.adopt(connection)
        if not pooling_of(connection).may_prepare:
            connection.prepare_threshold = None
        return connection

    return create_engine("postgresql+psycopg://", creator=connect, hide_parameters=True, **options)


def _first_line(error: BaseException | None) -> str:
    return " ".join(str(error).split("\n")[0].split())


def unreachable(error: BaseException | None) -> Unavailable:
    cause = _first_line(error)
    is_refusal = "authentication failed" in cause or "does not exist" in cause
    return Unavailable(
        f"Postgres is not reachable ({cause}); {'correct the database URL' if is_refusal else 'try again shortly'}"
    )


def _beginning(isolation: str) -> str:
    return f"BEGIN ISOLATION LEVEL {isolation}; {SET_UP}"


def _begin(connection: Connection, beginning: str) -> None:
    """Sends all the statements as one message."""
    driver, known = driver_of(connection), connection.info
    if "is_on_linux" not in known:
        known["is_on_linux"] = driver.execute(f"SELECT {IS_ON_LINUX}".encode()).fetchone() == (True,)
    driver.execute((f"{beginning}; {SET_UP_ON_LINUX}" if known["is_on_linux"] else beginning).encode(), prepare=False)


class Database:
    def __init__(self, url: str, connections: int = 8) -> None:
        self.url = url
        self.watchdog = Watchdog(conninfo_for(url))
        """A server starts it, so that it never waits for Postgres without end."""
        pool = {"pool_size": connections, "max_overflow": 0, "pool_timeout": 10, "pool_use_lifo": True}
        # The driver's own BEGIN would be a round trip by itself.
        self.engine = engine_for(url, self.watchdog, isolation_level="AUTOCOMMIT", **pool)
        self.catalog = Catalog()
        """The newest catalog that this process has seen."""
        self.bytes_sent = 0
        """The bytes sent since the statistics were last checked. They follow the growth of the tables."""
        self._look_after_bytes = statistics.LEAST_BYTES
        self.has_met_full_disk = False
        """Postgres has refused a write for lack of room, since this was last cleared."""

    def close(self) -> None:
        self.watchdog.stop()
        self.engine.dispose()

    def end_frozen_sessions(self) -> None:
        """Frees the locks of any process of ours that froze halfway through a statement."""
        for pid, name, _ in self.statement(lambda transaction: transaction.rows(_END_FROZEN, seconds=FROZEN_SECONDS)):
            log.warning("Ended session %d (%s), whose process has left it waiting for %g s", pid, name, FROZEN_SECONDS)

    def statement(self, work: Callable[[Transaction], T]) -> T:
        """Runs a single statement that needs no settings. It commits by itself, in one round trip.

        It must be safe to run twice, because it is run again if its answer is lost.
        """
        return self._retrying(work, None)

    def plain_transaction(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """Runs work that needs neither the time nor the configuration, or that takes a lock before it observes them."""
        return self._retrying(work, _beginning(isolation))

    def transaction(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """Runs work that reads or writes anything but the state of a workload."""

        def enter(transaction: Transaction) -> T:
            transaction.observe()
            return work(transaction)

        return self.plain_transaction(enter, isolation)

    def workload_transaction(self, work: Callable[[Transaction], T], numbers: int = 0) -> T:
        """Runs work that changes workloads. The configuration cannot change until it ends."""

        def enter(transaction: Transaction) -> T:
            transaction.observe(numbers)
            return work(transaction)

        return self._retrying(enter, f"{_beginning(_USUAL)}; {locks.SHARE_CONFIGURATION_GATE}")

    def once(self, work: Callable[[Transaction], T], isolation: str = _USUAL) -> T:
        """Like `plain_transaction`, but it raises `Contended` instead of trying again."""
        return self._once(work, _beginning(isolation))

    def _retrying(self, work: Callable[[Transaction], T], beginning: str | None) -> T:
        deadline = time.monotonic() + 8
        for attempt in range(_ATTEMPTS):
            try:
                return self._once(work, beginning)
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

    def _once(self, work: Callable[[Transaction], T], beginning: str | None) -> T:
        result = self._transact(work, beginning)
        if self.bytes_sent >= self._look_after_bytes:
            try:
                self.refresh_statistics()
            except Exception as error:  # The work is committed, so its caller must get the result.
                log.warning("The statistics of the tables were not refreshed: %r", error)
        return result

    def refresh_statistics(self, *, counting: bool = False) -> None:
        def work(transaction: Transaction) -> None:
            has_grown = statistics.analyze_outgrown(driver_of(transaction.connection), counting=counting)
            longer = min(2 * self._look_after_bytes, statistics.MOST_BYTES)
            self._look_after_bytes = statistics.LEAST_BYTES if has_grown else longer

        self.bytes_sent = 0
        # Only the workers count, and they can wait for a retry. A request cannot.
        (self._retrying if counting else self._transact)(work, _beginning(_USUAL))

    def _transact(self, work: Callable[[Transaction], T], beginning: str | None) -> T:
        driver, committing = None, False
        ticket = self.watchdog.enter()
        try:
            with self.engine.connect() as connection:
                driver = ticket.connection = driver_of(connection)
                # If the connection has died, the rollback fails too, and SQLAlchemy then renews the whole pool.
                with connection.begin():
                    try:
                        if beginning is not None:
                            _begin(connection, beginning)
                        transaction = Transaction(connection, self)
                        result = work(transaction)
                    except Exception:
                        roll_back(driver)
                        raise
                    committing = True
                    if transaction.notices is not None:
                        notifications.commit_and_notify(driver, transaction.notices)
                self.watchdog.note_answer(driver)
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
        """Translates a passing failure of Postgres. Returns None for any other, which is a bug of ours."""
        state = getattr(cause, "sqlstate", None) or ""
        if driver is None:
            return unreachable(cause)
        # The error may be that of the notification, which follows the commit.
        if committing and (driver.closed or isinstance(cause, psycopg.OperationalError)):
            return Unavailable(
                f"Postgres failed during the commit ({_first_line(cause)}), so a change may or may not be stored; "
                "repeat the request"
            )
        if state in _CONTENDED:
            return Contended()
        if driver.closed:
            return Disconnected()  # A pooled connection may have died long ago.
        if state == _READ_ONLY:
            self.engine.dispose()  # After a failover, new connections reach the new primary.
            return Unavailable("Postgres is read-only, as a standby is; try again shortly, or correct the database URL")
        if state == _DISK_FULL:
            self.has_met_full_disk = True
            return Unavailable(f"Postgres's disk is full ({_first_line(cause)}); nothing was changed, so try again")
        if state in ("42P01", "42883"):
            return Unavailable("The database lacks this version's tables; run `queueing migrate`")
        # Class 54 is a limit of Postgres, which the same statement would meet again.
        if isinstance(cause, psycopg.OperationalError) and not state.startswith("54"):
            return StatementFailed(f"Postgres gave up ({_first_line(cause)}); nothing was changed, so try again")
        return None
