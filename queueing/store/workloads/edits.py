"""Writes the columns that only an edit changes. Journals leave them out, so that no other change pays for them."""

from queueing.model.record import Record
from queueing.store.transaction import Transaction, as_json

_COLUMNS = ("id", "queue", "cluster_queue", "terms")


def save(transaction: Transaction, *records: Record) -> None:
    """The caller must hold the workloads' row locks, and save their journal too."""
    rows = [{name: getattr(each.workload, name) for name in _COLUMNS} | {"document": each.document} for each in records]
    transaction.run(
        """
        WITH new AS (
            SELECT * FROM json_to_recordset(CAST(:rows AS json))
                AS each (id bigint, queue text, cluster_queue text, terms json, document json)
        ), rewritten AS (UPDATE submissions SET document = new.document FROM new WHERE workload_id = new.id)
        UPDATE workloads w SET queue = new.queue, cluster_queue = new.cluster_queue, terms = new.terms
        FROM new WHERE w.id = new.id
        """,
        rows=as_json(rows),
    )
