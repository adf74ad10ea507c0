"""What a start estimate reads beside a pass's snapshot. Each read has a limit."""

from collections.abc import Collection

from queueing.model.workload import Workload
from queueing.store.database import Transaction
from queueing.store.workloads import AGGREGATE, decode

_LATEST_HOLDINGS = 20_000
"""Of all queues together, since the ledger is indexed by time alone."""


def by_id(transaction: Transaction, ids: Collection[int]) -> list[Workload]:
    rows = transaction.rows(
        f"SELECT {AGGREGATE} FROM workloads w WHERE w.id = ANY(CAST(:ids AS bigint[]))", ids=list(ids)
    )
    return [decode(*row) for row in rows]


def oldest_without_an_end(transaction: Transaction, queues: Collection[str], limit: int) -> list[int]:
    """The ids of holders that have no time limit, or have yet to start."""
    rows = transaction.rows(
        """
        SELECT workload_id FROM variants
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND reservation IS NOT NULL AND ends_by IS NULL
        ORDER BY reservation LIMIT :limit
        """,
        queues=list(queues),
        limit=limit,
    )
    return [row[0] for row in rows]


def run_times(transaction: Transaction, queues: Collection[str], limit: int) -> dict[str, list[float]]:
    """By ClusterQueue, the seconds of its latest attempts that ran to their finish."""
    rows = transaction.rows(
        """
        SELECT cluster_queue,
               (array_agg(date_part('epoch', ended_at - admitted_at) ORDER BY ended_at DESC))[1 : CAST(:limit AS int)]
        FROM (
            SELECT cluster_queue, admitted_at, ended_at, reason FROM past_holdings ORDER BY ended_at DESC LIMIT :latest
        ) latest
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND reason = 'Finished' AND admitted_at IS NOT NULL
        GROUP BY cluster_queue
        """,
        queues=list(queues),
        limit=limit,
        latest=_LATEST_HOLDINGS,
    )
    return {row[0]: row[1] for row in rows}
