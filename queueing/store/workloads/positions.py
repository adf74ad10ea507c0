"""Computes the position of pending workloads in their ClusterQueue, in the order that the scheduler would use now.

Under admission fair sharing, the LocalQueue with the lower past use comes first. Its rank is called its *lane*. Then
comes the higher priority, after ageing, and then the lower queue number. A workload has the position of its first
variant.
"""

from datetime import datetime
from typing import NamedTuple

from queueing.model.access import Namespaces
from queueing.model.workload import Workload
from queueing.scheduling.quota.past_use import weighted
from queueing.store.reporting import statuses
from queueing.store.transaction import Transaction, as_json

# All variants of a shape belong to one LocalQueue, so the first one gives the shape's lane.
_LINE = """
    WITH keys AS MATERIALIZED (
        SELECT key, CASE WHEN CAST(:lanes AS jsonb) = '{}' THEN 0 ELSE (
            SELECT (CAST(:lanes AS jsonb)->>(w.namespace || '/' || w.queue))::int
            FROM variants v JOIN workloads w ON w.id = v.workload_id WHERE v.shape = key ORDER BY v.queue_number LIMIT 1
        ) END AS lane FROM (
            SELECT key FROM shapes WHERE cluster_queue = :queue
            UNION SELECT json_array_elements_text(shapes)::bigint FROM wakeups WHERE cluster_queue = :queue
        ) known
    )
"""
_AHEAD = """
    SELECT v.workload_id, keys.lane, v.priority, v.queue_number FROM keys JOIN variants v ON v.shape = keys.key
    WHERE keys.lane <= :lane AND (
        keys.lane < :lane OR v.priority > :priority OR (v.priority = :priority AND v.queue_number < :number)
    )
"""
_ORDER = "lane, priority DESC, queue_number"


class Pending(NamedTuple):
    namespace: str
    name: str
    queue: str
    state: str
    priority: int
    created_at: datetime
    id: int
    lane: int
    aged_priority: int
    number: int


def position(transaction: Transaction, workload: Workload) -> int | None:
    """Counts from 1. Returns None if no variant of the workload is queued."""
    waiting = [variant for variant in workload.variants if variant.shape is not None]
    if not waiting:
        return None
    first = min(waiting, key=lambda variant: (-variant.priority, variant.queue_number))
    lanes = _lanes(transaction, workload.cluster_queue)
    ahead = transaction.value(
        f"{_LINE} SELECT count(DISTINCT workload_id) FROM ({_AHEAD}) ahead",
        queue=workload.cluster_queue,
        lanes=as_json(lanes),
        lane=lanes.get(workload.local_queue, 0),
        priority=first.priority,
        number=first.queue_number,
    )
    return int(ahead) + 1


def pending(
    transaction: Transaction, queue: str, namespaces: Namespaces, local: str | None, offset: int, limit: int
) -> list[Pending]:
    """Returns a page of the queued workloads in order, optionally only those of some namespaces or one LocalQueue."""
    rows = transaction.rows(
        f"""
        {_LINE} SELECT w.namespace, w.name, w.queue, w.state, w.priority, w.created_at, line.* FROM (
            SELECT * FROM (
                SELECT DISTINCT ON (workload_id) * FROM (
                    SELECT v.workload_id, keys.lane, v.priority, v.queue_number FROM keys, LATERAL (
                        SELECT workload_id, priority, queue_number FROM variants WHERE shape = keys.key
                        ORDER BY queue_number LIMIT :depth
                    ) v
                ) waiting ORDER BY workload_id, {_ORDER}
            ) foremost ORDER BY {_ORDER}
        ) line JOIN workloads w ON w.id = line.workload_id
        WHERE coalesce(w.namespace = ANY(CAST(:namespaces AS text[])), true) AND coalesce(w.queue = :local, true)
        ORDER BY line.lane, line.priority DESC, line.queue_number OFFSET :offset LIMIT :limit
        """,
        queue=queue,
        lanes=as_json(_lanes(transaction, queue)),
        namespaces=None if namespaces is None else list(namespaces),
        local=local,
        depth=offset + limit,
        offset=offset,
        limit=limit,
    )
    return [Pending(*row) for row in rows]


def positions(transaction: Transaction, queue: str, page: list[Pending]) -> list[int]:
    """Returns where the workloads of a filtered page stand in the whole queue. Both must be read in one snapshot."""
    if not page:
        return []
    rows = transaction.rows(
        f"""
        {_LINE} SELECT workload_id, position FROM (
            SELECT workload_id, row_number() OVER (ORDER BY {_ORDER}) AS position
            FROM (SELECT DISTINCT ON (workload_id) * FROM ({_AHEAD}) ahead ORDER BY workload_id, {_ORDER}) foremost
        ) line WHERE workload_id = ANY(CAST(:ids AS bigint[])) ORDER BY position
        """,
        queue=queue,
        lanes=as_json(_lanes(transaction, queue)),
        lane=page[-1].lane,
        priority=page[-1].aged_priority,
        number=page[-1].number + 1,
        ids=[each.id for each in page],
    )
    return [row[1] for row in rows]


def _lanes(transaction: Transaction, queue: str) -> dict[str, int]:
    """Ranks the LocalQueues by past use, with equal ranks for ties. It is empty without admission fair sharing."""
    catalog = transaction.catalog
    if not (catalog.has_queue(queue) and catalog.queue(queue).by_usage):
        return {}
    uses = statuses.past_use(transaction, [queue])[queue]
    names = [f"{key.namespace}/{key.name}" for key in catalog.users("ClusterQueue", queue, "LocalQueue")]
    figures = {name: weighted(catalog, name, uses.get(name), transaction.now) for name in names}
    ranks = {figure: rank for rank, figure in enumerate(sorted(set(figures.values())))}
    return {name: ranks[figure] for name, figure in figures.items()}
