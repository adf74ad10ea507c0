"""How full capped queues are."""

from collections.abc import Iterable

from queueing.model.fingerprint import fingerprint
from queueing.store.database import Transaction

# Advisory locks are pairs of integers. Queues share 256 of them, so that no apply can fill Postgres' lock table.
_CLASS, _LOCKS = 1903519094, 256


def lock(transaction: Transaction, cluster_queues: Iterable[str]) -> None:
    """Submissions to these take turns until the commit. After the configuration gate, and before any workload."""
    transaction.run(
        f"SELECT pg_advisory_xact_lock({_CLASS}, key) FROM unnest(CAST(:keys AS integer[])) key",
        keys=sorted({fingerprint(name) % _LOCKS for name in cluster_queues}),
    )


def waiting(transaction: Transaction, cluster_queue: str, local: tuple[str, str] | None, most: int) -> int:
    """Of the ClusterQueue, or of one of its LocalQueues. Counting stops at `most`."""
    own = "AND (namespace || '/' || queue) = :local" if local else ""  # Not by the namespace's index, which is longer.
    counted = transaction.value(
        f"""
        SELECT count(*) FROM (
            SELECT FROM workloads WHERE cluster_queue = :queue AND state IN ('Pending', 'Inactive') {own} LIMIT :most
        ) waiting
        """,
        queue=cluster_queue,
        local=local and "/".join(local),
        most=most,
    )
    return int(counted)
