"""Reads the scheduler's state by queue and not by group, for a configuration that may group the queues differently."""

from collections.abc import Collection

import msgspec

from queueing.model.wakeup import Wakeup
from queueing.scheduling.snapshot import QueueState
from queueing.store.transaction import Transaction

_states = msgspec.json.Decoder(list[QueueState]).decode
_wakeups = msgspec.json.Decoder(list[Wakeup]).decode


def read(transaction: Transaction, queues: Collection[str]) -> tuple[list[QueueState], list[Wakeup]]:
    """Returns the states of those that exist, and their wake-ups, whose releases the states still count."""
    states, wakeups = transaction.rows(
        """
        SELECT (SELECT json_agg(q)::text FROM cluster_queues q WHERE name = ANY(CAST(:queues AS text[]))),
               (SELECT json_agg(w)::text FROM wakeups w WHERE cluster_queue = ANY(CAST(:queues AS text[])))
        """,
        queues=list(queues),
    )[0]
    return _states(states or "[]"), _wakeups(wakeups or "[]")


def holders(transaction: Transaction, queues: Collection[str], limit: int) -> list[int]:
    """Returns the ids of the workloads that hold quota, those of the lowest priority first."""
    rows = transaction.rows(
        """
        SELECT workload_id FROM variants WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND reservation IS NOT NULL
        GROUP BY workload_id ORDER BY min(priority), workload_id DESC LIMIT :limit
        """,
        queues=list(queues),
        limit=limit,
    )
    return [row[0] for row in rows]
