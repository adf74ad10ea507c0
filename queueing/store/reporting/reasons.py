"""Stores what workers have found out about why work waits, which the view `pending_reasons` joins to the workloads.

Whoever writes here holds the lock of the reasons.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from queueing.model.workload import Workload
from queueing.scheduling.explain.lines import LineReason
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import records
from queueing.store.workloads.records import NOT_AMONG

_OF_QUEUES = "cluster_queue = ANY(CAST(:queues AS text[]))"
_HAS_A_LINE = "(SELECT true FROM shapes WHERE cluster_queue = {} LIMIT 1)"
# Every pass and every apply updates its group's row, and a row's xmin names whoever wrote it last.
_LINES = f"""
    WITH woken AS MATERIALIZED (
        SELECT domain FROM cluster_queues q
        WHERE {{which}} AND (SELECT true FROM wakeups WHERE cluster_queue = q.name LIMIT 1)
    )
    SELECT q.name, q.domain, CASE WHEN q.domain NOT IN (SELECT domain FROM woken) THEN concat_ws(
               ' ', (SELECT xmin FROM domains WHERE name = q.domain), CAST(:revision AS bigint),
               CASE WHEN q.domain = ANY(CAST(:placing AS text[])) THEN CAST(:status_version AS bigint) END
           ) END, e.version, e.is_lasting, e.is_complete, e.checked_at, e.due_at
    FROM cluster_queues q LEFT JOIN explained_queues e ON e.cluster_queue = q.name
    WHERE {{which}} AND {_HAS_A_LINE.format("q.name")}
"""


class Line(NamedTuple):
    """A ClusterQueue that has shapes. The fields after `version` are None until it has been explained."""

    cluster_queue: str
    group: str
    version: str | None
    """It changes with all that lasting reasons depend on. It is None while the group waits for a pass."""
    explained_version: str | None
    is_lasting: bool | None
    is_complete: bool | None
    checked_at: datetime | None
    due_at: datetime | None

    @property
    def is_unchanged(self) -> bool:
        return self.version is not None and self.version == self.explained_version


class ExplainedQueue(NamedTuple):
    """A row of `explained_queues`."""

    cluster_queue: str
    version: str | None
    is_lasting: bool
    is_complete: bool
    checked_at: datetime
    due_at: datetime
    reason: str | None = None
    message: str | None = None


def lines(transaction: Transaction, group: str | None = None) -> list[Line]:
    catalog = transaction.catalog
    rows = transaction.rows(
        _LINES.format(which="true" if group is None else "q.domain = :group"),
        group=group,
        revision=catalog.revision,
        placing=list(catalog.node_groups.queues),
        status_version=catalog.status_version,
    )
    return [Line(*row) for row in rows]


def began_at(transaction: Transaction) -> datetime:
    """Returns a time that is no later than the transaction's snapshot, by the clock that the view reads."""
    moment: datetime = transaction.value("SELECT now()")
    return moment


def confirm(transaction: Transaction, queues: Collection[str]) -> None:
    transaction.run(f"UPDATE explained_queues SET checked_at = now() WHERE {_OF_QUEUES}", queues=list(queues))


def forget_empty_lines(transaction: Transaction) -> None:
    transaction.run(
        f"""
        WITH gone AS (
            DELETE FROM explained_queues e WHERE {_HAS_A_LINE.format("e.cluster_queue")} IS NULL RETURNING cluster_queue
        ) DELETE FROM reasons WHERE cluster_queue = ANY(ARRAY(SELECT cluster_queue FROM gone))
        """
    )


def shapes(transaction: Transaction, queues: Collection[str], most: int) -> list[int]:
    """Takes a shape from each queue in turn, so that a queue with very many leaves the others their share."""
    rows = transaction.rows(
        """
        SELECT key FROM unnest(CAST(:queues AS text[])) queue, LATERAL (
            SELECT key, row_number() OVER () AS turn FROM shapes WHERE cluster_queue = queue LIMIT :most
        ) own ORDER BY turn, queue LIMIT :most
        """,
        queues=list(queues),
        most=most,
    )
    return [row[0] for row in rows]


def explained(transaction: Transaction, queues: Collection[str]) -> set[tuple[int, bool]]:
    """Returns the `subject` and the `is_shape` of each stored reason."""
    statement = f"SELECT subject, is_shape FROM reasons WHERE {_OF_QUEUES} AND reason IS NOT NULL"
    return {(row[0], row[1]) for row in transaction.rows(statement, queues=list(queues))}


def first_pending(transaction: Transaction, shapes: Sequence[int], without: Collection[int]) -> list[Workload]:
    """Returns the first workload of each shape that holds no quota, in the order of the shapes."""
    rows = transaction.rows(
        f"""
        SELECT {records.AGGREGATE} FROM (
            SELECT workload_id, min(turn) AS turn
            FROM unnest(CAST(:shapes AS bigint[])) WITH ORDINALITY AS wanted (key, turn), LATERAL (
                SELECT workload_id FROM variants v WHERE shape = key AND workload_id {NOT_AMONG}
                  AND (SELECT state FROM workloads WHERE id = v.workload_id) = 'Pending'
                ORDER BY queue_number LIMIT 1
            ) first GROUP BY workload_id
        ) found JOIN workloads w ON w.id = found.workload_id ORDER BY turn
        """,
        shapes=list(shapes),
        without=list(without),
    )
    return [records.decode(*row) for row in rows]


def save(
    transaction: Transaction, queues: Sequence[ExplainedQueue], reasons: Collection[LineReason], *, replacing: bool
) -> None:
    # This comes first, since it fails if another worker has saved since the snapshot.
    transaction.run(
        """
        INSERT INTO explained_queues SELECT * FROM json_populate_recordset(NULL::explained_queues, CAST(:rows AS json))
        ON CONFLICT (cluster_queue) DO UPDATE
        SET version = excluded.version, is_lasting = excluded.is_lasting, is_complete = excluded.is_complete,
            checked_at = excluded.checked_at, due_at = excluded.due_at, reason = excluded.reason,
            message = excluded.message
        """,
        rows=as_json([each._asdict() for each in queues]),
    )
    if replacing:
        transaction.run(f"DELETE FROM reasons WHERE {_OF_QUEUES}", queues=[each.cluster_queue for each in queues])
    transaction.run(
        """
        INSERT INTO reasons SELECT * FROM json_populate_recordset(NULL::reasons, CAST(:rows AS json))
        ON CONFLICT (subject, is_shape, cluster_queue) DO UPDATE
        SET precedence = excluded.precedence, reason = excluded.reason, message = excluded.message
        """,
        rows=as_json([each._asdict() for each in reasons]),
    )
