"""The workloads that depend on the rules by which their queue races."""

from typing import NamedTuple

from queueing.store.database import Transaction


class Dependant(NamedTuple):
    cluster_queue: str
    namespace: str
    name: str
    holds_quota: bool
    """Otherwise it is pinned."""


def first_dependant(transaction: Transaction, queues: list[str]) -> Dependant | None:
    rows = transaction.rows(
        """
        SELECT cluster_queue, namespace, name, state NOT IN ('Pending', 'Inactive') FROM workloads
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND (
            state IN ('QuotaReserved', 'Admitted', 'Evicting')
            OR (state IN ('Pending', 'Inactive') AND pinned_variant IS NOT NULL)
        ) LIMIT 1
        """,
        queues=queues,
    )
    return Dependant(*rows[0]) if rows else None
