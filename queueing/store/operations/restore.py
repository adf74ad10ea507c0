"""Prepares a database that was restored from a backup, so that it never reuses a number that the original gave out.

Clients remember reservations, webhook ids and feed cursors from after the backup. All three jump to the current time in
microseconds. None is handed out a million times a second, so that lies beyond whatever was lost, even if the same
backup has been restored before. It is also below 2^53, so JavaScript reads it exactly.
"""

from contextlib import closing

from queueing.model.errors import Conflict
from queueing.store import locks
from queueing.store.config import objects
from queueing.store.database import Database
from queueing.store.operations import diagnostics
from queueing.store.transaction import Transaction
from queueing.store.workloads import feed, outages

_SESSIONS = """
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND application_name = current_setting('application_name')
"""
_WATCH_SECONDS = 3
"""An API process and a worker each send a statement at least once a second."""


def check_restored(database_url: str) -> None:
    """Refuses a database that is empty or in use. Call it before migrating, which would make an empty one look full."""
    with closing(Database(database_url, connections=1)) as database:
        revision = database.statement(diagnostics.revision)
        users = database.statement(lambda transaction: transaction.value(_SESSIONS))
        # A pooler keeps sessions open after their clients have gone, our own included.
        if users and diagnostics.pooling(database_url).is_pooled:
            users = database.plain_transaction(_count_sessions_in_use)
    if revision is None:
        raise Conflict("Nothing of queueing's was restored into this database; check the dump, and restore it again")
    if users:
        raise Conflict(
            "The service is connected to this database, so nothing was changed; check that the URL is that of the "
            "restored one, and stop its API processes and workers"
        )


def _count_sessions_in_use(transaction: Transaction) -> int:
    """This is one transaction, so that the pooler puts none of its statements on the sessions that it counts."""
    transaction.run(f"SELECT pg_sleep({_WATCH_SECONDS})")
    return int(transaction.value(f"{_SESSIONS} AND (state <> 'idle' OR state_change > now())"))


def move_on(database_url: str) -> None:
    """Advances the numbers and renews the leases. It is safe to repeat. No API process or worker may be running."""
    with closing(Database(database_url, connections=1)) as database:
        database.plain_transaction(_move_on)


def _move_on(transaction: Transaction) -> None:
    objects.begin(transaction)
    locks.close_configuration_gate(transaction)
    transaction.allow_scans()
    transaction.run("SET LOCAL statement_timeout = 0")
    floor = int(transaction.now.timestamp() * 1_000_000)
    for sequence in ("'numbers'", "pg_get_serial_sequence('hook_calls', 'id')"):
        transaction.run(f"SELECT setval({sequence}, greatest(nextval({sequence}), :floor))", floor=floor)
    _renumber_events(transaction, floor)
    # The heartbeats since the backup are lost too. Work that has outlived the outage must not lose its quota at once.
    transaction.run(
        f"""
        UPDATE leases l SET expires_at = clock_timestamp() + {outages.LEASE_LENGTH}
        FROM workloads w WHERE (w.id, w.attempt) = (l.workload_id, l.attempt) AND w.state IN ('Admitted', 'Evicting')
        """
    )
    transaction.run("DELETE FROM workers")
    # A dump has no statistics, and the views' plans need them.
    for (table,) in transaction.rows("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'"):
        transaction.run(f"ANALYZE {table}")


def _renumber_events(transaction: Transaction, floor: int) -> None:
    """Shifts the events' positions. Every older cursor is then refused, so its reader lists the workloads again."""
    head, trimmed = feed.publish(transaction)
    shift = max(floor, head + 1) - trimmed
    transaction.run(
        """
        WITH moved AS (UPDATE events SET position = position + :shift),
             counted AS (UPDATE tallying SET position = position + :shift)
        UPDATE feed SET head = head + :shift, trimmed = trimmed + :shift
        """,
        shift=shift,
    )
