"""Adds up usage for chargeback, from the ledger of past holdings and from the work that is still running."""

from typing import NamedTuple

from queueing.manifests.usage_query import Grouping, Window
from queueing.model.access import Namespaces
from queueing.model.amounts import Pair
from queueing.store.reporting.overview import reporting
from queueing.store.transaction import Transaction

_COLUMNS = {
    "namespace": "namespace",
    "owner": "owner",
    "queue": "queue",
    "clusterQueue": "cluster_queue",
    "label": '(labels ->> CAST(:label AS text)) COLLATE "C"',
}
# Most holdings share their `usage` with many others, so time is summed first, and each `usage` is unpacked once.
_SUMS = """
    WITH holdings AS (
        SELECT namespace, owner, queue, cluster_queue, labels, usage, admitted_at, ended_at FROM past_holdings
        WHERE ended_at > :since
        UNION ALL
        SELECT w.namespace, w.owner, w.queue, w.cluster_queue, s.labels, v.usage::jsonb, w.admitted_at, :now
        FROM variants v JOIN workloads w ON w.id = v.workload_id JOIN submissions s USING (workload_id)
        WHERE v.state IN ('Admitted', 'Evicting')
    ), alike ({names}, usage, seconds) AS MATERIALIZED (
        SELECT {columns}, usage, sum(date_part('epoch', least(ended_at, :until) - greatest(admitted_at, :since)))
        FROM holdings
        WHERE admitted_at < :until AND ended_at > greatest(admitted_at, :since)
          AND (CAST(:namespaces AS text[]) IS NULL OR namespace = ANY(CAST(:namespaces AS text[])))
          AND (CAST(:queue AS text) IS NULL OR cluster_queue = CAST(:queue AS text))
        GROUP BY {columns}, usage
    )
    SELECT {names}, key COLLATE "C" AS pair, sum(value::float8 * seconds) FROM alike, jsonb_each_text(usage)
    WHERE value <> '0' GROUP BY {names}, pair ORDER BY {names}, pair LIMIT :most
"""


class Charge(NamedTuple):
    group: list[str | None]
    pair: Pair
    unit_seconds: float


def charges(
    transaction: Transaction, grouping: Grouping, window: Window, namespaces: Namespaces, queue: str | None, most: int
) -> list[Charge]:
    """Uses one statement, so that a holding which ends meanwhile is counted once."""
    statement = _SUMS.format(
        columns=", ".join(_COLUMNS[field] for field in grouping.fields),
        names=", ".join(f"by_{field}" for field in grouping.fields),
    )
    with reporting(transaction):
        rows = transaction.rows(
            statement,
            label=grouping.label,
            since=window.since,
            until=window.until,
            now=transaction.now,
            namespaces=None if namespaces is None else sorted(namespaces),
            queue=queue,
            most=most,
        )
    return [Charge(group, pair, unit_seconds) for *group, pair, unit_seconds in rows]
