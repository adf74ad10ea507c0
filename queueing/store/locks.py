"""Locking workloads' rows without letting one that stays locked hold up the others.

A transaction that waits for a row keeps its other rows locked, and keeps an apply, and so every write, waiting at the
configuration gate. So transactions skip locked rows, or wait for them only briefly.
"""

from collections.abc import Callable, Collection
from typing import Any

from queueing.model.errors import Unavailable
from queueing.store.database import Transaction

BRIEF_SECONDS = 0.25
"""Long enough for a request that has the row to commit."""

_LOCK = "SELECT id FROM workloads WHERE id = ANY(CAST(:ids AS bigint[])) ORDER BY id FOR UPDATE"


class Locked(Unavailable):
    """Another transaction holds the row of a workload that the work needs."""

    def __init__(self, detail: str, resume: Callable[[], Any] | None = None) -> None:
        super().__init__(detail)
        self.resume = resume
        """Does the rest of the work, if a part of it has been committed."""


def locked_error(namespace: str, name: str) -> Locked:
    return Locked(f"Workload {namespace}/{name} is locked by another transaction; nothing was changed, so try again")


def take(transaction: Transaction, statement: str, /, **parameters: Any) -> list[int]:
    """Runs a statement that locks and returns ids.

    It also reads the time again, so that no change is dated before one that got to the workload first.
    """
    ids, transaction.now = transaction.rows(
        f"SELECT array_agg(id), clock_timestamp() FROM ({statement}) locked", **parameters
    )[0]
    return ids or []


def lock(transaction: Transaction, ids: Collection[int], seconds: float = 0) -> tuple[set[int], set[int]]:
    """Returns the ids that it locked, and those that others still hold after that long. Deleted ones are in neither."""
    if not ids:
        return set(), set()
    taken = set(take(transaction, f"{_LOCK} SKIP LOCKED", ids=list(ids)))
    if not (rest := [id for id in ids if id not in taken]):
        return taken, set()
    if seconds:
        transaction.run_within(seconds, _LOCK, ids=rest)
        taken.update(take(transaction, f"{_LOCK} SKIP LOCKED", ids=rest))
    existing = transaction.rows("SELECT id FROM workloads WHERE id = ANY(CAST(:ids AS bigint[]))", ids=rest)
    return taken, {row[0] for row in existing} - taken


def held_with(transaction: Transaction, ids: Collection[int], domain: str) -> set[int]:
    """The domain's unfinished workloads that the transactions which hold these have locked too."""
    # A row's xmax names whoever locked it last.
    rows = transaction.rows(
        """
        SELECT id FROM workloads
        WHERE cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues WHERE domain = :domain))
          AND state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
          AND xmax = ANY(ARRAY(
              SELECT DISTINCT xmax FROM workloads WHERE id = ANY(CAST(:ids AS bigint[])) AND xmax <> '0'
          ))
        """,
        ids=list(ids),
        domain=domain,
    )
    return {row[0] for row in rows}
