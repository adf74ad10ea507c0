"""Stores and reads the counters and histograms of the Prometheus metrics.

Those that follow from events are counted from the feed, up to a position that moves in the same transaction. So each
event counts exactly once, and the transactions that cause events pay nothing for it.
"""

from queueing.model.counters import ADMISSION_WAIT, AlikeEvents, Cell, Counts
from queueing.store import locks
from queueing.store.transaction import Transaction, as_json

AT_ONCE = 25_000

# An event names its preemptor, but not that one's queue. It is read from the preemptor's row, or else its events.
# A third of all events are submissions, which are left out before their JSON is parsed.
# A wait under a maxParallel is left out, since it is its submitter's choice and says nothing of the queue.
_ALIKE = """
    SELECT type, "clusterQueue", reason, outcome,
           CASE WHEN preemptor IS NOT NULL THEN coalesce(
               (SELECT w.cluster_queue FROM workloads w WHERE w.namespace = preemptor->>'namespace'
                AND w.name = preemptor->>'name' AND w.uid = (preemptor->>'uid')::uuid),
               (SELECT own.body->>'clusterQueue' FROM events own WHERE own.uid = (preemptor->>'uid')::uuid LIMIT 1)
           ) END,
           CASE WHEN wait IS NOT NULL THEN coalesce(
               (SELECT min(bound) FROM unnest(CAST(:bounds AS float8[])) bound WHERE bound >= wait), 'Infinity'
           ) END,
           count(*), sum(wait)
    FROM events, json_to_record(body)
         AS told (type text, "clusterQueue" text, reason text, outcome text, preemptor json, "waitSeconds" float8,
                  "maxParallel" integer),
         LATERAL (SELECT CASE WHEN "maxParallel" IS NULL THEN "waitSeconds" END AS wait) counted
    WHERE position > :after AND position <= :until AND NOT starts_with(body::text, '{"type":"Submitted"')
      AND type IN ('Admitted', 'Evicted', 'QuotaReleased', 'Finished')
    GROUP BY 1, 2, 3, 4, 5, 6
"""


def position(transaction: Transaction) -> int:
    """Returns the position of the last event that has been counted."""
    return int(transaction.value("SELECT position FROM tallying"))


def count_events(transaction: Transaction, head: int) -> bool:
    """Counts one batch of the events up to `head`. Returns whether some are left."""
    if position(transaction) >= head:
        return False
    after = locks.lock_event_counters(transaction)
    if (until := min(head, after + AT_ONCE)) <= after:
        return False
    counts = Counts()
    for row in transaction.rows(_ALIKE, after=after, until=until, bounds=list(map(float, ADMISSION_WAIT.bounds))):
        counts.count_events(AlikeEvents(*row))
    add(transaction, counts)
    transaction.run("UPDATE tallying SET position = :until", until=until)
    return bool(until < head)


def add(transaction: Transaction, counts: Counts) -> None:
    # Rows are sorted, so that two workers cannot deadlock. A bound is sent as text, because JSON has no infinity.
    rows = [
        cell._asdict() | {"bound": str(cell.bound), "count": count, "total": total}
        for cell, (count, total) in sorted(counts.cells.items())
    ]
    if rows:
        transaction.run(
            """
            INSERT INTO tallies SELECT * FROM json_populate_recordset(NULL::tallies, CAST(:rows AS json))
            ON CONFLICT (metric, labels, bound)
            DO UPDATE SET count = tallies.count + excluded.count, total = tallies.total + excluded.total
            """,
            rows=as_json(rows),
        )


def read(transaction: Transaction) -> Counts:
    counts = Counts()
    for metric, labels, bound, *sums in transaction.rows("SELECT metric, labels, bound, count, total FROM tallies"):
        counts.add(Cell(metric, tuple(labels), bound), *sums)
    return counts
