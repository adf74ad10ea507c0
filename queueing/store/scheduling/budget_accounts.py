"""Reads and writes budgets' accounts, which say what has been spent and what is held.

A release only inserts a charge into the table `settlements`, and a worker adds it to the account later. So ending a
workload never waits for an account's lock.
"""

from collections.abc import Collection

import msgspec

from queueing.model.config.budgets import Account, Budget, BudgetCharge, needs_new_account
from queueing.store.transaction import Transaction

SAVE = """
    UPDATE accounts a SET period_start = new.period_start, spent = new.spent, held = new.held
    FROM json_populate_recordset(NULL::accounts, CAST(:accounts AS json)) new WHERE a.budget = new.budget"""
DROP_SETTLEMENTS = """
    DELETE FROM settlements WHERE budget = ANY(ARRAY(SELECT json_array_elements_text(CAST(:entered AS json))))"""
"""Under REPEATABLE READ, this deletes exactly the charges that were read."""
_FROM_THE_LEDGER = """
    SELECT CAST(:name AS text) AS budget, CAST(:start AS timestamptz) AS period_start, (
        SELECT coalesce(json_object_agg(key, cost), '{{}}') FROM (
            SELECT key, sum(value::numeric * greatest(0, floor(1000 * extract(epoch FROM
                least(ended_at, admitted_at + hold_seconds * interval '1 second') - greatest(admitted_at, :start)
            )))) AS cost
            FROM past_holdings w, jsonb_each_text(usage)
            WHERE ended_at > :start AND admitted_at IS NOT NULL AND {scope} GROUP BY key
        ) spent
    ) AS spent, (
        SELECT coalesce(json_object_agg(key, cost), '{{}}') FROM (
            SELECT key, sum(value::numeric * hold_seconds * 1000) AS cost
            FROM variants v JOIN workloads w ON w.id = v.workload_id, json_each_text(usage)
            WHERE reservation IS NOT NULL AND hold_seconds IS NOT NULL AND {scope} GROUP BY key
        ) held
    ) AS held
"""

_account = msgspec.json.Decoder(Account).decode
_charges = msgspec.json.Decoder(list[BudgetCharge]).decode


def read(transaction: Transaction, budgets: Collection[str]) -> dict[str, tuple[Account, list[BudgetCharge]]]:
    """Returns each budget's account, with the charges that have not yet been added to it."""
    rows = transaction.rows(
        """
        SELECT budget, row_to_json(a)::text, (SELECT json_agg(s)::text FROM settlements s WHERE s.budget = a.budget)
        FROM accounts a WHERE budget = ANY(CAST(:budgets AS text[]))
        """,
        budgets=list(budgets),
    )
    return {name: (_account(account), _charges(charges or "[]")) for name, account, charges in rows}


def reconfigure(transaction: Transaction, name: str, before: Budget | None, after: Budget | None) -> None:
    """Creates, replaces or deletes the account when its budget changes. A new one is computed from the ledger.

    The caller must have locked out every pass and transition that could add to the ledger.
    """
    if not needs_new_account(before, after):
        return
    transaction.run(
        "WITH settled AS (DELETE FROM settlements WHERE budget = :name) DELETE FROM accounts WHERE budget = :name",
        name=name,
    )
    if after is not None:
        statement, parameters = _from_the_ledger(transaction, after)
        transaction.run(f"INSERT INTO accounts {statement}", **parameters)


def as_if_opened(transaction: Transaction, budget: Budget) -> Account:
    """Returns the account that `reconfigure` would create for the budget."""
    statement, parameters = _from_the_ledger(transaction, budget)
    return _account(transaction.value(f"SELECT row_to_json(a)::text FROM ({statement}) a", **parameters))


def _from_the_ledger(transaction: Transaction, budget: Budget) -> tuple[str, dict[str, object]]:
    statement = _FROM_THE_LEDGER.format(
        scope="w.namespace = :scope" if budget.namespace else "w.cluster_queue = :scope"
    )
    start = budget.period_at(transaction.now)[0]
    return statement, {"name": budget.name, "start": start, "scope": budget.namespace or budget.cluster_queue}
