"""Reads what an estimate of start times needs in addition to the scheduler's snapshot. Each read has a limit."""

from collections.abc import Collection

from queueing.model.config.budgets import Budget, BudgetCharge
from queueing.store.transaction import Transaction


def oldest_without_an_end(transaction: Transaction, queues: Collection[str], limit: int) -> list[int]:
    """Returns the ids of the oldest holders that have no time limit, or have not started."""
    rows = transaction.rows(
        """
        SELECT workload_id FROM variants
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND reservation IS NOT NULL AND ends_by IS NULL
        ORDER BY reservation LIMIT :limit
        """,
        queues=list(queues),
        limit=limit,
    )
    return [row[0] for row in rows]


def charges_to_come(
    transaction: Transaction, budgets: Collection[Budget], queues: Collection[str], limit: int
) -> list[BudgetCharge]:
    """Returns the charges to namespaces' budgets if running work uses its whole time limit, earliest first."""
    rows = transaction.rows(
        """
        SELECT b.name, v.usage, v.hold_seconds, w.admitted_at, v.ends_by
        FROM variants v JOIN workloads w ON w.id = v.workload_id
        JOIN unnest(CAST(:names AS text[]), CAST(:namespaces AS text[])) b (name, namespace) USING (namespace)
        WHERE v.cluster_queue = ANY(CAST(:queues AS text[])) AND v.reservation IS NOT NULL AND v.ends_by IS NOT NULL
        ORDER BY v.ends_by LIMIT :limit
        """,
        names=[each.name for each in budgets],
        namespaces=[each.namespace for each in budgets],
        queues=list(queues),
        limit=limit,
    )
    return [BudgetCharge(*row) for row in rows]


def run_times(transaction: Transaction, queues: Collection[str], limit: int) -> dict[str, list[float]]:
    """Returns, by ClusterQueue, the running times in seconds of its latest attempts that finished."""
    rows = transaction.rows(
        """
        SELECT wanted, array_agg(seconds ORDER BY ended_at DESC) FROM unnest(CAST(:queues AS text[])) wanted, LATERAL (
            SELECT ended_at, date_part('epoch', ended_at - admitted_at) AS seconds FROM past_holdings
            WHERE cluster_queue = wanted AND reason = 'Finished' AND admitted_at IS NOT NULL
            ORDER BY ended_at DESC LIMIT :limit
        ) latest GROUP BY wanted
        """,
        queues=list(queues),
        limit=limit,
    )
    return {row[0]: row[1] for row in rows}
