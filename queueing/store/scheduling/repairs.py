"""SQL for the repair of anti-affinity violations: the workloads to examine, and the time and report of the last run."""

from typing import Any

import msgspec

from queueing.model.workload import Workload
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import records


def suspects(transaction: Transaction) -> list[Workload]:
    """Returns all placed workloads of the namespaces in which a placed pod has required anti-affinity."""
    return records.where(
        transaction,
        """
        w.id = ANY(ARRAY(
            SELECT DISTINCT workload_id FROM placements
            WHERE namespace = ANY(ARRAY(SELECT DISTINCT namespace FROM placements WHERE repels))
        ))
        """,
    )


def claim(transaction: Transaction, interval_seconds: int) -> bool:
    """Returns true to one caller in each interval, which then runs the repair."""
    return bool(
        transaction.run(
            """
            UPDATE repairs SET ran_at = clock_timestamp()
            WHERE ran_at IS NULL OR abs(extract(epoch FROM clock_timestamp() - ran_at)) >= CAST(:seconds AS bigint)
            """,
            seconds=interval_seconds,
        )
    )


def keep(transaction: Transaction, report: dict[str, Any]) -> None:
    transaction.run("UPDATE repairs SET report = CAST(:report AS json)", report=as_json(report))


def latest(transaction: Transaction) -> dict[str, Any] | None:
    stored = transaction.value("SELECT report::text FROM repairs")
    return None if stored is None else msgspec.json.decode(stored, type=dict[str, Any])
