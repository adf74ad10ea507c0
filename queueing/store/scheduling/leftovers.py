"""Cleans up the rows that ended workloads leave behind: empty shapes, released room on nodes, and budget charges.

A pass handles these only when it reads them or tries to grant, which may never happen in an idle queue. The caller
holds the configuration gate. Nothing here waits for a lock, since whoever holds it is working on those rows.
"""

from datetime import datetime

import msgspec

from queueing.model.config.budgets import BudgetCharge
from queueing.store import locks
from queueing.store.scheduling import budget_accounts, node_usage
from queueing.store.transaction import Transaction, as_json

_IS_EMPTY = "(SELECT shape FROM variants WHERE shape = s.key LIMIT 1) IS NULL"

_decode_charges = msgspec.json.Decoder(list[BudgetCharge]).decode


def groups_with_leftovers(transaction: Transaction) -> list[str]:
    rows = transaction.rows(
        f"SELECT DISTINCT q.domain FROM shapes s JOIN cluster_queues q ON q.name = s.cluster_queue WHERE {_IS_EMPTY}"
    )
    with_room = map(transaction.catalog.group_of_node, node_usage.with_vacancies(transaction))
    return sorted({*(row[0] for row in rows), *with_room})


def clear_group(transaction: Transaction, group: str) -> None:
    """Deletes the group's empty shapes, and subtracts released room from the usage of its nodes."""
    if not locks.try_lock_group(transaction, group):
        return
    # A variant that joins one of these meanwhile names it in a wake-up, and the next pass stores it again.
    transaction.run(
        f"""
        DELETE FROM shapes s
        WHERE cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues WHERE domain = :group)) AND {_IS_EMPTY}
        """,
        group=group,
    )
    catalog = transaction.catalog
    if not (catalog.places_pods(group) or group == catalog.node_groups.of_other_nodes):
        return
    if nodes := [each for each in node_usage.with_vacancies(transaction) if catalog.group_of_node(each) == group]:
        usage = node_usage.read(transaction, nodes)
        for name, (statement, rows) in node_usage.writes(usage.folded, usage.vacancies).items():
            transaction.run(statement, **{name: as_json(rows)})


def apply_charges(transaction: Transaction, ended_before: datetime) -> None:
    """Adds outstanding charges to the account of each budget that has one older than `ended_before`.

    Other accounts are left alone, since writing a busy one would make passes stale for nothing.
    """
    overdue = "budget IN (SELECT budget FROM settlements WHERE ended_at < :moment)"
    for name in locks.try_lock_accounts(transaction, overdue, moment=ended_before):
        charges = transaction.value(
            """
            WITH gone AS (DELETE FROM settlements WHERE budget = :name RETURNING *)
            SELECT json_agg(gone)::text FROM gone
            """,
            name=name,
        )
        account, _ = budget_accounts.read(transaction, [name])[name]
        account.bring_up_to_date(transaction.catalog.budgets[name], transaction.now, _decode_charges(charges or "[]"))
        transaction.run(budget_accounts.SAVE, accounts=as_json([account]))
