"""Rows that ended workloads leave for a later pass, which may never come.

A pass folds in vacancies and settlements only when it tries to grant, and drops only the empty shapes that it reads.
The caller holds the configuration gate. Nothing here waits for a lock: whoever has it is at work on those rows.
"""

from datetime import datetime

import msgspec

from queueing.model.config.budgets import BudgetCharge
from queueing.store import locks
from queueing.store.database import Transaction, as_json
from queueing.store.scheduling import budget_accounts, snapshots
from queueing.store.scheduling.backlog import StoredBacklog

_IS_EMPTY = "(SELECT shape FROM variants WHERE shape = s.key LIMIT 1) IS NULL"

_settlements = msgspec.json.Decoder(list[BudgetCharge]).decode


def domains_with_leftovers(transaction: Transaction) -> list[str]:
    rows = transaction.rows(
        f"""
        SELECT q.domain FROM shapes s JOIN cluster_queues q ON q.name = s.cluster_queue WHERE {_IS_EMPTY}
        UNION SELECT :placing WHERE (SELECT min(id) FROM vacancies) IS NOT NULL
        """,
        placing=transaction.catalog.placing_group,
    )
    return [row[0] for row in rows]


def clear_domain(transaction: Transaction, domain: str) -> None:
    if not locks.try_lock_group(transaction, domain):
        return
    # A variant that joins one of these meanwhile names it in a wake-up, and the next pass stores it again.
    transaction.run(
        f"""
        DELETE FROM shapes s
        WHERE cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues WHERE domain = :domain)) AND {_IS_EMPTY}
        """,
        domain=domain,
    )
    if domain == transaction.catalog.placing_group:
        backlog = StoredBacklog(transaction, domain)
        backlog.node_usage()
        for name, (statement, rows) in snapshots.node_writes(backlog.folded_usage, backlog.vacancies).items():
            transaction.run(statement, **{name: as_json(rows)})


def enter_settlements(transaction: Transaction, ended_before: datetime) -> None:
    """Of the budgets that have one as old as that. Writing a busy account would make passes stale for nothing."""
    overdue = "budget IN (SELECT budget FROM settlements WHERE ended_at < :moment)"
    for name in locks.try_lock_accounts(transaction, overdue, moment=ended_before):
        entered = transaction.value(
            """
            WITH gone AS (DELETE FROM settlements WHERE budget = :name RETURNING *)
            SELECT json_agg(gone)::text FROM gone
            """,
            name=name,
        )
        account, _ = budget_accounts.read(transaction, [name])[name]
        account.bring_up_to_date(transaction.catalog.budgets[name], transaction.now, _settlements(entered or "[]"))
        transaction.run(budget_accounts.SAVE, accounts=as_json([account]))
