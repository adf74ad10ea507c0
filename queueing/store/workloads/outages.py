"""Detects outages of the API, and extends leases by the time in which no heartbeat could be stored.

Otherwise an outage would cost every runner its lease. Worse, workers that outlived the API would admit the whole
backlog to runners that cannot hear of it, and deactivate it lease by lease.
"""

from datetime import datetime, timedelta

from queueing.store.database import OUR_SESSIONS
from queueing.store.transaction import Transaction

NOTE_EVERY_SECONDS = 1
_OUTAGE = timedelta(seconds=3)
_FULL_DISK = timedelta(seconds=5)
"""A disk counts as full for this long after it has refused a write. A runner tries again sooner."""
_LONGEST_TRANSACTION = timedelta(seconds=65)
"""The watchdog has ended our transactions by then. An older one is not ours, and must not suspend leases for ever."""

LEASE_LENGTH = "(w.terms->>'lease_seconds')::bigint * interval '1 second'"
"""SQL for the length of the lease of a `workloads` row called `w`."""

RECENT = f"""
    SELECT CASE WHEN outage_until > now() - interval '1 minute' THEN outage_since
                WHEN reachable_at <= now() - interval '{_OUTAGE.seconds} seconds' THEN reachable_at END
    FROM contact
"""
"""Selects the start of an outage that is under way, or so recent that runners are still reporting late results."""

# A lease that is locked is being renewed or ended.
_EXTEND = f"""
    UPDATE leases l SET expires_at = least(l.expires_at + :away, :now + {LEASE_LENGTH})
    FROM (SELECT workload_id, attempt FROM leases WHERE expires_at > :since FOR NO KEY UPDATE SKIP LOCKED) running
    JOIN workloads w ON w.id = running.workload_id
    WHERE (l.workload_id, l.attempt) = (running.workload_id, running.attempt)
"""
_STRADDLING = f"""
    SELECT 1 FROM {OUR_SESSIONS} AND pid <> pg_backend_pid() AND xact_start < :began AND xact_start > :oldest LIMIT 1
"""


def note_full_disk(transaction: Transaction) -> None:
    """Begins or prolongs an outage. A full disk refuses heartbeats, yet this one row can still be changed in place."""
    transaction.run(
        f"UPDATE contact SET outage_since = coalesce(({RECENT}), reachable_at), outage_until = :until",
        until=transaction.now + _FULL_DISK,
    )
    transaction.notify()


def note_reachable(transaction: Transaction) -> timedelta | None:
    """Records that the API is reachable. If that ends an outage, it extends the leases and returns by how much."""
    now = transaction.now
    transaction.notify()
    if not (last := transaction.rows("SELECT reachable_at, outage_until FROM contact FOR NO KEY UPDATE SKIP LOCKED")):
        return None
    since, outage_until = last[0]
    if outage_until is not None and outage_until > now:
        return None
    if since is None or now - since < _OUTAGE:
        # This stores the transaction's time, not the clock's, since an outage may have come and gone in between.
        transaction.run("UPDATE contact SET reachable_at = greatest(reachable_at, :now)", now=now)
        return None
    # A transaction from before the outage may still store a lease by its old time, or roll back a locked one.
    if transaction.value(_STRADDLING, began=since + _OUTAGE, oldest=now - _LONGEST_TRANSACTION):
        return None
    length: timedelta = now - since
    transaction.run(_EXTEND, since=since, now=now, away=length)
    # This comes last, or a slow extension would look like another outage, and no lease would ever end.
    transaction.run(
        f"""
        UPDATE contact SET reachable_at = greatest(reachable_at, clock_timestamp()),
                           outage_since = coalesce(({RECENT}), :since), outage_until = clock_timestamp()
        """,
        since=since,
    )
    return length


def reachable_since(transaction: Transaction) -> datetime | None:
    """Returns the end of the latest outage, which is now if one is under way."""
    since: datetime | None = transaction.value(
        "SELECT CASE WHEN :now - reachable_at >= :outage THEN :now ELSE outage_until END FROM contact",
        now=transaction.now,
        outage=_OUTAGE,
    )
    return since


def is_under_way(transaction: Transaction) -> bool:
    return bool(transaction.value("SELECT clock_timestamp() - reachable_at >= :outage FROM contact", outage=_OUTAGE))
