"""Where workloads stand in a ClusterQueue's line: its preemptor, then higher priority, then the lower queue number."""

from datetime import datetime
from typing import NamedTuple

from queueing.model.access import Namespaces
from queueing.model.workload import Workload
from queueing.store.database import Transaction

_LINE = """
    WITH keys AS (
        SELECT key FROM shapes WHERE cluster_queue = :queue
        UNION SELECT json_array_elements_text(shapes)::bigint FROM wakeups WHERE cluster_queue = :queue
    ), preemptor AS (
        SELECT v.workload_id, v.queue_number FROM cluster_queues q
        JOIN variants v ON v.workload_id = (q.preemptor->>'workload_id')::bigint AND v.name = q.preemptor->>'variant'
        WHERE q.name = :queue AND v.shape IS NOT NULL
    )
"""


class Pending(NamedTuple):
    namespace: str
    name: str
    queue: str
    priority: int
    created_at: datetime
    id: int
    number: int


def position(transaction: Transaction, workload: Workload) -> int | None:
    """From 1. None unless a variant of it waits in line."""
    waiting = [variant for variant in workload.variants if variant.shape is not None]
    if not waiting:
        return None
    ahead = transaction.value(
        f"""
        {_LINE} SELECT count(DISTINCT workload_id) FROM (
            SELECT workload_id FROM preemptor UNION ALL
            SELECT v.workload_id FROM keys JOIN variants v ON v.shape = keys.key
            WHERE v.priority > :priority OR (v.priority = :priority AND v.queue_number < :number)
        ) ahead WHERE NOT EXISTS (SELECT FROM preemptor WHERE workload_id = :id)
        """,
        queue=workload.cluster_queue,
        id=workload.id,
        priority=waiting[0].priority,
        number=min(variant.queue_number for variant in waiting),
    )
    return int(ahead) + 1


def pending(
    transaction: Transaction, queue: str, namespaces: Namespaces, local: str | None, offset: int, limit: int
) -> list[Pending]:
    """A page of the line, or of the part that some namespaces, or one LocalQueue of one, have in it."""
    rows = transaction.rows(
        f"""
        {_LINE} SELECT w.namespace, w.name, w.queue, w.priority, w.created_at, w.id, line.number FROM (
            SELECT workload_id, min(queue_number) AS number, bool_or(first) AS first FROM (
                SELECT workload_id, queue_number, true AS first FROM preemptor UNION ALL
                SELECT v.workload_id, v.queue_number, false FROM keys, LATERAL (
                    SELECT workload_id, queue_number FROM variants WHERE shape = keys.key
                    ORDER BY queue_number LIMIT :depth
                ) v
            ) waiting GROUP BY workload_id
        ) line JOIN workloads w ON w.id = line.workload_id
        WHERE coalesce(w.namespace = ANY(CAST(:namespaces AS text[])), true) AND coalesce(w.queue = :local, true)
        ORDER BY line.first DESC, w.priority DESC, line.number OFFSET :offset LIMIT :limit
        """,
        queue=queue,
        namespaces=None if namespaces is None else list(namespaces),
        local=local,
        depth=offset + limit,
        offset=offset,
        limit=limit,
    )
    return [Pending(*row) for row in rows]


def positions(transaction: Transaction, queue: str, page: list[Pending]) -> list[int]:
    """Where a page of a part stands in the whole line. Both must be read from one snapshot."""
    if not page:
        return []
    rows = transaction.rows(
        f"""
        {_LINE} SELECT workload_id, position FROM (
            SELECT workload_id, row_number() OVER (ORDER BY bool_or(first) DESC, max(priority) DESC, min(queue_number))
                   AS position
            FROM (
                SELECT workload_id, queue_number, NULL AS priority, true AS first FROM preemptor UNION ALL
                SELECT v.workload_id, v.queue_number, v.priority, false FROM keys JOIN variants v ON v.shape = keys.key
                WHERE v.priority > :priority OR (v.priority = :priority AND v.queue_number <= :number)
            ) ahead GROUP BY workload_id
        ) line WHERE workload_id = ANY(CAST(:ids AS bigint[])) ORDER BY position
        """,
        queue=queue,
        priority=page[-1].priority,
        number=page[-1].number,
        ids=[each.id for each in page],
    )
    return [row[1] for row in rows]
