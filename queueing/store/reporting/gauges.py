"""Reads the current values behind the Prometheus gauges."""

from typing import NamedTuple

from queueing.store.transaction import Transaction


class Lag(NamedTuple):
    """The ages of the oldest wake-up and the oldest webhook call, or 0 if there is none, and the number of calls."""

    wakeup_seconds: float
    hook_call_seconds: float
    hook_calls: int


class BudgetLimit(NamedTuple):
    budget: str
    resource: str
    flavor: str
    """It is empty if the limit covers all flavors together."""
    hours: float
    spent_hours: float
    held_hours: float


def budget_limits(transaction: Transaction) -> list[BudgetLimit]:
    rows = transaction.rows(
        "SELECT budget, resource, coalesce(flavor, ''), hours, spent_hours, held_hours FROM dashboard.budgets"
    )
    return [BudgetLimit(*row) for row in rows]


def arrears(transaction: Transaction) -> Lag:
    row = transaction.rows(
        """
        WITH woken AS (SELECT created_at FROM wakeups UNION ALL SELECT created_at FROM rollout_wakeups)
        SELECT greatest(0, seconds_between((SELECT min(created_at) FROM woken), clock_timestamp())),
               greatest(0, seconds_between(min(created_at), clock_timestamp())), count(*)
        FROM hook_calls
        """
    )[0]
    return Lag(*row)


def unparked(transaction: Transaction) -> dict[tuple[str, str], int]:
    """Counts, by LocalQueue, the pending workloads that no pass has set aside as not fitting."""
    rows = transaction.rows(
        """
        SELECT namespace, queue, count(*) FROM workloads WHERE state = 'Pending' AND id IN (
            SELECT workload_id FROM variants WHERE shape IN (
                SELECT key FROM shapes WHERE NOT parked
                UNION SELECT json_array_elements_text(shapes)::bigint FROM wakeups
            )
        ) GROUP BY namespace, queue
        """
    )
    return {(row[0], row[1]): row[2] for row in rows}


def deferred(transaction: Transaction) -> dict[str, int]:
    """Counts, by ClusterQueue, the pending workloads that await dependencies, their notBefore or a retry."""
    rows = transaction.rows(
        """
        SELECT q.name, count(*) FROM cluster_queues q JOIN workloads w ON w.cluster_queue = q.name
        WHERE state = 'Pending' AND is_deferred(run, reason, due_at) GROUP BY 1
        """
    )
    return {row[0]: row[1] for row in rows}
