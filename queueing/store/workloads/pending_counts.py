"""How full capped queues are."""

from queueing.store.database import Transaction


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
