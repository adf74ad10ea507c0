"""Which work is outstanding."""

from datetime import datetime
from typing import NamedTuple

from queueing.store.database import Transaction


class Outstanding(NamedTuple):
    newest: int
    """The highest id of any wake-up that exists."""
    oldest_by_domain: dict[str, int]
    """The lowest origin of each domain's wake-ups."""


def outstanding(transaction: Transaction) -> Outstanding:
    rows = transaction.rows(
        """
        SELECT q.domain, min(u.origin), max(u.id)
        FROM (SELECT cluster_queue, min(coalesce(origin, id)) AS origin, max(id) AS id FROM wakeups GROUP BY 1) u
        JOIN cluster_queues q ON q.name = u.cluster_queue GROUP BY q.domain
        """
    )
    return Outstanding(max((row[2] for row in rows), default=0), {row[0]: row[1] for row in rows})


def has_wakeups(transaction: Transaction, domain: str) -> bool:
    return bool(
        transaction.value(
            "SELECT 1 FROM cluster_queues q JOIN wakeups ON cluster_queue = q.name WHERE q.domain = :domain LIMIT 1",
            domain=domain,
        )
    )


class Overdue(NamedTuple):
    domains: list[str]
    timers: bool
    leases: bool
    hook_calls: bool


def overdue(transaction: Transaction, woken_before: datetime) -> Overdue:
    """All that a sweep must know, in one cheap statement. The domains are those of the oldest wake-ups."""
    row = transaction.rows(
        """
        WITH oldest AS (
            SELECT id, cluster_queue FROM wakeups
            WHERE created_at <= :woken_before AND cluster_queue NOT IN (
                SELECT q.name FROM domains d JOIN cluster_queues q ON q.domain = d.name WHERE d.retry_at > :now
            ) ORDER BY id LIMIT 200
        )
        SELECT ARRAY(SELECT (SELECT domain FROM cluster_queues WHERE name = cluster_queue) FROM oldest
                     GROUP BY 1 ORDER BY min(id)),
               EXISTS (SELECT FROM workloads WHERE due_at <= :now),
               EXISTS (SELECT FROM leases WHERE expires_at <= :now),
               EXISTS (SELECT FROM hook_calls WHERE due_at <= :now)
        """,
        woken_before=woken_before,
        now=transaction.now,
    )[0]
    return Overdue(*row)
