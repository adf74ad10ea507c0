"""Stores what pods print, within a limit for each pod, each namespace, and the time that it is kept."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from queueing.model.pods import MAX_LOG_BYTES
from queueing.store.transaction import Transaction

_SIZE = "pg_column_size(data) + 150"
"""What a piece takes on disk, with its row and index entries."""
_APPEND = """
    WITH new AS (
        SELECT *, start + length(data) AS end_offset
        FROM unnest(CAST(:ids AS bigint[]), CAST(:attempts AS int[]), CAST(:ranks AS int[]), CAST(:starts AS bigint[]),
                    CAST(:data AS bytea[]), CAST(:namespaces AS text[]))
             given (workload_id, attempt, rank, start, data, namespace)
    ), trimmed AS (
        DELETE FROM pod_logs l USING new
        WHERE (l.workload_id, l.attempt, l.rank) = (new.workload_id, new.attempt, new.rank)
          AND l.end_offset <= new.end_offset - :most
    )
    INSERT INTO pod_logs
    SELECT workload_id, attempt, rank, end_offset, substring(data FROM greatest(0, known - start)::int + 1),
           namespace, :now
    FROM new, LATERAL (
        SELECT coalesce(max(l.end_offset), 0) AS known FROM pod_logs l
        WHERE (l.workload_id, l.attempt, l.rank) = (new.workload_id, new.attempt, new.rank)
    ) stored WHERE end_offset > known
"""


class Piece(NamedTuple):
    start: int
    """How many bytes the pod had printed before it."""
    data: bytes


class Output(NamedTuple):
    workload_id: int
    attempt: int
    rank: int
    start: int
    data: bytes
    namespace: str


def append(transaction: Transaction, outputs: Sequence[Output]) -> None:
    """Takes at most one for each pod, and skips the bytes that it has. The caller holds the workloads' locks."""
    if outputs:
        columns = zip(
            ("ids", "attempts", "ranks", "starts", "data", "namespaces"), zip(*outputs, strict=True), strict=True
        )
        transaction.run(
            _APPEND, most=MAX_LOG_BYTES, now=transaction.now, **{name: list(each) for name, each in columns}
        )


def read(transaction: Transaction, workload_id: int, attempt: int, rank: int, after: int) -> list[Piece]:
    """Returns the pieces that end after that offset."""
    rows = transaction.rows(
        """
        SELECT end_offset - length(data), data FROM pod_logs
        WHERE (workload_id, attempt, rank) = (:id, :attempt, :rank) AND end_offset > :after ORDER BY end_offset
        """,
        id=workload_id,
        attempt=attempt,
        rank=rank,
        after=after,
    )
    return [Piece(*row) for row in rows]


def delete_before(transaction: Transaction, moment: datetime, limit: int) -> int:
    return _delete(transaction, "written_at < :moment", limit, moment=moment)


def delete_excess(transaction: Transaction, most_bytes: int, limit: int) -> int:
    """Deletes the oldest pieces of each namespace that has too much."""
    if transaction.value("SELECT pg_total_relation_size('pod_logs')") <= most_bytes:
        return 0
    transaction.allow_scans()
    over = transaction.rows(f"SELECT namespace FROM pod_logs GROUP BY 1 HAVING sum({_SIZE}) > :most", most=most_bytes)
    newest_in_excess = f"""
        SELECT max(written_at) FROM (
            SELECT written_at, sum({_SIZE}) OVER (ORDER BY written_at DESC) AS since
            FROM pod_logs WHERE namespace = :namespace
        ) sums WHERE since > :most
    """
    condition = f"namespace = :namespace AND written_at <= ({newest_in_excess})"
    return sum(_delete(transaction, condition, limit, namespace=row[0], most=most_bytes) for row in over)


def _delete(transaction: Transaction, condition: str, limit: int, **parameters: object) -> int:
    oldest = f"SELECT ctid FROM pod_logs WHERE {condition} ORDER BY written_at LIMIT :limit FOR UPDATE SKIP LOCKED"
    return transaction.run(f"DELETE FROM pod_logs WHERE ctid = ANY(ARRAY({oldest}))", limit=limit, **parameters)
