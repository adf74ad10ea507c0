"""Writes the columns that only an edit changes. Journals leave them out, so that no other change pays for them."""

from queueing.model.record import Record
from queueing.store.transaction import Transaction, as_json


def save(transaction: Transaction, record: Record) -> None:
    """The caller must hold the workload's row lock, and save its journal too."""
    workload = record.workload
    transaction.run(
        """
        WITH rewritten AS (UPDATE submissions SET document = CAST(:document AS json) WHERE workload_id = :id)
        UPDATE workloads SET queue = :queue, cluster_queue = :cluster_queue, terms = CAST(:terms AS json) WHERE id = :id
        """,
        id=workload.id,
        document=as_json(record.document),
        queue=workload.queue,
        cluster_queue=workload.cluster_queue,
        terms=as_json(workload.terms),
    )
