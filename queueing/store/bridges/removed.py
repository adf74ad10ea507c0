"""Remembers the gated workloads that were deleted, or removed by retention.

A waiting Job does not yet show that it has had a workload, since a write to each would halve the bridge's rate.
"""

from collections.abc import Collection
from datetime import datetime

from queueing.store.transaction import Transaction, as_json

Gated = tuple[str, str, str]
"""A namespace, a name and a digest."""


def note(transaction: Transaction, ids: Collection[int]) -> None:
    """Notes the gated ones among these workloads. Call it before they are deleted."""
    transaction.run(
        """
        INSERT INTO removed_gated_workloads
        SELECT namespace, name, terms->'kubernetes'->>'digest', :now FROM workloads
        WHERE id = ANY(CAST(:ids AS bigint[])) AND terms->'kubernetes'->>'digest' IS NOT NULL
        ON CONFLICT DO NOTHING
        """,
        ids=list(ids),
        now=transaction.now,
    )


def among(transaction: Transaction, wanted: Collection[Gated]) -> set[Gated]:
    rows = transaction.rows(
        """
        SELECT each->>0, each->>1, each->>2 FROM json_array_elements(CAST(:wanted AS json)) each
        WHERE (
            SELECT true FROM removed_gated_workloads
            WHERE (namespace, name, digest) = (each->>0, each->>1, each->>2)
        )
        """,
        wanted=as_json(list(wanted)),
    )
    return {(row[0], row[1], row[2]) for row in rows}


def forget_before(transaction: Transaction, moment: datetime) -> None:
    transaction.run("DELETE FROM removed_gated_workloads WHERE removed_at < :moment", moment=moment)
