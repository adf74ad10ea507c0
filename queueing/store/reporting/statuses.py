"""Reads what passes have stored for a ClusterQueue's status: its backfill reservation and its LocalQueues' past use."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from queueing.scheduling.snapshot import Use
from queueing.store.transaction import Transaction

_uses = msgspec.json.Decoder(dict[str, Use]).decode


class BackfillReservation(NamedTuple):
    namespace: str
    name: str
    variant: str
    at: datetime | None


def backfill_reservations(transaction: Transaction, queues: list[str]) -> dict[str, BackfillReservation]:
    """Returns each ClusterQueue's backfill reservation, unless its variant has left the queue since the last pass."""
    rows = transaction.rows(
        """
        SELECT q.name, w.namespace, w.name, v.name, (q.booking->>'at')::timestamptz FROM cluster_queues q
        JOIN variants v ON v.workload_id = (q.booking->>'workload_id')::bigint AND v.name = q.booking->>'variant'
        JOIN workloads w ON w.id = v.workload_id
        WHERE q.name = ANY(CAST(:queues AS text[])) AND v.shape IS NOT NULL
        """,
        queues=queues,
    )
    return {queue: BackfillReservation(*rest) for queue, *rest in rows}


def past_use(transaction: Transaction, queues: list[str]) -> dict[str, dict[str, Use]]:
    """Returns past use by ClusterQueue, and then by `namespace/name` of the LocalQueue."""
    statement = "SELECT name, past_use::text FROM cluster_queues WHERE name = ANY(CAST(:queues AS text[]))"
    return {name: _uses(uses) for name, uses in transaction.rows(statement, queues=queues)}
