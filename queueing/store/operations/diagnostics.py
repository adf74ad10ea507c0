"""What `queueing doctor` reads from Postgres. Nothing here writes, or reads the text of a session's statement."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import psycopg

from queueing.store.database import Database, Disconnected, conninfo_for, unreachable
from queueing.store.locks import APPLY_LOCK, CONFIGURATION_GATE, MIGRATION_LOCK
from queueing.store.operations import dashboard_login
from queueing.store.postgres.pooling import Pooling, pooling_of
from queueing.store.transaction import Transaction
from queueing.store.workloads import outages

T = TypeVar("T")

LOCK_SECONDS = 2.0
_LOCKS = {APPLY_LOCK: "apply lock", CONFIGURATION_GATE: "configuration gate", MIGRATION_LOCK: "migration lock"}
_SESSION = "concat('pid ', pid, ' (user ', usename, ', application ' || nullif(application_name, ''), ')')"
_AGE = "date_part('epoch', clock_timestamp() - {})"


def read(database: Database, reading: Callable[[Transaction], T], seconds: float) -> T:
    """Runs the reading in one snapshot. It retries only a dead connection, and a locked table raises Contended."""

    def work(transaction: Transaction) -> T:
        transaction.run(
            "SELECT set_config('lock_timeout', :lock, true), set_config('statement_timeout', :whole, true)",
            lock=f"{LOCK_SECONDS * 1000:.0f}ms",
            whole=f"{seconds * 1000:.0f}ms",
        )
        transaction.allow_scans()
        return reading(transaction)

    try:
        return database.once(work, "REPEATABLE READ")
    except Disconnected:  # A pooled connection may have died long ago, and the pool is new now.
        return database.once(work, "REPEATABLE READ")


class Server(NamedTuple):
    database: str
    version: str
    major: int
    encoding: str
    is_read_only: bool
    connections: int
    most_connections: int
    switched_off: list[str]
    """The settings that the service relies on and that are off."""


def server(transaction: Transaction) -> Server:
    return Server(
        *transaction.rows(
            """
            SELECT current_database(), split_part(current_setting('server_version'), ' ', 1),
                   current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
                   current_setting('transaction_read_only')::boolean,
                   (SELECT sum(numbackends)::int FROM pg_stat_database), current_setting('max_connections')::int,
                   ARRAY(SELECT name FROM unnest(ARRAY['fsync', 'synchronous_commit', 'full_page_writes', 'autovacuum'])
                         name WHERE current_setting(name) = 'off')
            """
        )[0]
    )


def revision(transaction: Transaction) -> str | None:
    """Returns the schema's revision, or None if the database was never migrated."""
    if not transaction.value("SELECT to_regclass('alembic_version') IS NOT NULL"):
        return None
    found: str | None = transaction.value("SELECT version_num FROM alembic_version")
    return found


def notification_arrives(listen_url: str, database_url: str, seconds: float) -> bool:
    """Tests NOTIFY on a channel of its own, so that no API process is woken."""
    channel = f"queueing_doctor_{secrets.token_hex(8)}"
    with _connection(listen_url) as listener, _connection(database_url) as sender:
        listener.execute(f"LISTEN {channel}")
        sender.execute(f"NOTIFY {channel}")
        arrived = bool(list(listener.notifies(timeout=seconds, stop_after=1)))
        listener.execute(f"UNLISTEN {channel}")
        return arrived


def pooling(url: str) -> Pooling:
    with _connection(url) as connection:
        return pooling_of(connection)


@contextmanager
def _connection(url: str) -> Iterator[psycopg.Connection[Any]]:
    try:
        with psycopg.connect(conninfo_for(url), autocommit=True, prepare_threshold=None) as connection:
            yield connection
    except psycopg.OperationalError as error:
        raise unreachable(error) from error


class Late(NamedTuple):
    subject: str
    seconds: float


def oldest_wakeups(transaction: Transaction) -> list[Late]:
    """Returns each scheduling group's longest wait, longest first. Groups whose passes fail are reported elsewhere."""
    rows = transaction.rows(
        f"""
        SELECT d.name, {_AGE.format("min(created_at)")}
        FROM wakeups JOIN cluster_queues q ON q.name = cluster_queue JOIN domains d ON d.name = q.domain
        WHERE d.failures = 0 GROUP BY d.name
        UNION ALL SELECT domain, {_AGE.format("min(created_at)")} FROM rollout_wakeups GROUP BY domain ORDER BY 2 DESC
        """
    )
    return [Late(*row) for row in rows]


def overdue_timers(transaction: Transaction) -> list[Late]:
    """Returns the most overdue timer of each kind, worst first. A webhook call queued behind another is not late."""
    rows = transaction.rows(
        f"""
        SELECT what, {_AGE.format("due")} FROM (VALUES
            ('a workload''s deadline', (SELECT min(due_at) FROM workloads WHERE due_at IS NOT NULL)),
            ('the end of a lease', (SELECT min(expires_at) FROM leases WHERE NOT :leases_stand_still)),
            ('a webhook call', (SELECT min(due_at) FROM (
                SELECT DISTINCT ON (reservation, check_name) due_at FROM hook_calls ORDER BY reservation, check_name, id
            ) next))
        ) timers (what, due) WHERE due < clock_timestamp() ORDER BY due
        """,
        leases_stand_still=outages.is_under_way(transaction),
    )
    return [Late(*row) for row in rows]


def has_webhooks(transaction: Transaction) -> bool:
    return bool(
        transaction.value("SELECT 1 FROM objects WHERE kind = 'AdmissionCheck' AND body->'spec'->'webhook' IS NOT NULL")
    )


class FailingHook(NamedTuple):
    check: str
    calls: int
    seconds: float
    error: str


def failing_hooks(transaction: Transaction) -> list[FailingHook]:
    rows = transaction.rows(
        f"""
        SELECT check_name, count(*), {_AGE.format("min(created_at)")}, (array_agg(error ORDER BY id DESC))[1]
        FROM hook_calls WHERE error IS NOT NULL GROUP BY 1 ORDER BY 1
        """
    )
    return [FailingHook(*row) for row in rows]


class OldTransaction(NamedTuple):
    subject: str
    seconds: float | None
    """None for a replication slot, and for a session of a user whose activity is hidden from ours."""
    transactions: int
    """How many transactions have begun since."""


def old_transactions(transaction: Transaction, seconds: float, transactions: int) -> list[OldTransaction]:
    """Returns whatever keeps vacuum from removing this database's dead rows, oldest first."""
    rows = transaction.rows(
        f"""
        SELECT * FROM (
            SELECT {_SESSION}, {_AGE.format("xact_start")}, coalesce(greatest(age(backend_xmin), age(backend_xid)), 0)
            FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
            UNION ALL SELECT 'a prepared transaction of user ' || owner, {_AGE.format("prepared")}, age(transaction)
                      FROM pg_prepared_xacts WHERE database = current_database()
            UNION ALL SELECT 'replication slot ' || slot_name, NULL, age(xmin) FROM pg_replication_slots
        ) holders (subject, seconds, transactions)
        WHERE coalesce(seconds >= CAST(:seconds AS float8), transactions >= CAST(:transactions AS bigint))
        ORDER BY transactions DESC
        """,
        seconds=seconds,
        transactions=transactions,
    )
    return [OldTransaction(*row) for row in rows]


class LockHolder(NamedTuple):
    session: str
    lock: str


def lock_holders(transaction: Transaction, seconds: float) -> list[LockHolder]:
    """Returns the sessions that hold one of our advisory locks for long, outside a transaction, or as a dashboard."""
    rows = transaction.rows(
        f"""
        SELECT DISTINCT {_SESSION}, classid || ', ' || objid FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND database = datid AND datname = current_database()
          AND (usename = :dashboard OR {_AGE.format("xact_start")} >= CAST(:seconds AS float8)
               -- The two views are not read at the same instant.
               OR (state = 'idle' AND state_change < now() - interval '1 second'))
        ORDER BY 1, 2
        """,
        dashboard=dashboard_login.ROLE,
        seconds=seconds,
    )
    return [LockHolder(session, _LOCKS[key]) for session, key in rows if key in _LOCKS]


class Login(NamedTuple):
    reads_views: bool
    reads_tables: bool
    may_lock: bool


def dashboard_rights(transaction: Transaction) -> Login | None:
    """Returns None if the dashboard login does not exist."""
    rows = transaction.rows(
        """
        SELECT has_schema_privilege(r.oid, 'dashboard', 'USAGE') AND (
                   SELECT bool_and(has_table_privilege(r.oid, c.oid, 'SELECT')) FROM pg_class c
                   WHERE relnamespace = 'dashboard'::regnamespace AND relkind = 'v'),
               has_table_privilege(r.oid, 'objects', 'SELECT'),
               (SELECT bool_or(has_function_privilege(r.oid, each, 'EXECUTE'))
                FROM unnest(CAST(:functions AS text[])) each)
        FROM pg_roles r WHERE rolname = :role
        """,
        role=dashboard_login.ROLE,
        functions=list(dashboard_login.LOCK_FUNCTIONS),
    )
    return Login(*rows[0]) if rows else None
