"""Reads which scheduling groups have wake-ups, and so still need a pass."""

from typing import NamedTuple

from queueing.model.dependencies import namespace_of_follow_ups
from queueing.model.instances import rollout_of
from queueing.store.transaction import Transaction

POSTPONED = "clock_timestamp() + interval '0.5 seconds'"
"""The `created_at` of a wake-up that waits for a locked workload, so that workers pause between their tries."""


class Outstanding(NamedTuple):
    newest: int
    """The highest id of any wake-up that exists."""
    oldest_by_domain: dict[str, int]
    """The lowest origin of each group's wake-ups. That is a wake-up's id, or the id of the one that it continues."""


def outstanding(transaction: Transaction) -> Outstanding:
    rows = transaction.rows(
        """
        SELECT q.domain, min(u.origin), max(u.id)
        FROM (SELECT cluster_queue, min(coalesce(origin, id)) AS origin, max(id) AS id FROM wakeups GROUP BY 1) u
        JOIN cluster_queues q ON q.name = u.cluster_queue GROUP BY q.domain
        UNION ALL SELECT domain, min(coalesce(origin, id)), max(id) FROM rollout_wakeups GROUP BY 1
        """
    )
    return Outstanding(max((row[2] for row in rows), default=0), {row[0]: row[1] for row in rows})


def has_wakeups(transaction: Transaction, group: str) -> bool:
    """Ignores postponed wake-ups, which the sweep picks up later."""
    has_queues = not (rollout_of(group) or namespace_of_follow_ups(group))
    source = "cluster_queues q JOIN wakeups ON cluster_queue = q.name" if has_queues else "rollout_wakeups"
    statement = f"SELECT 1 FROM {source} WHERE domain = :group AND created_at <= clock_timestamp() LIMIT 1"
    return bool(transaction.value(statement, group=group))
