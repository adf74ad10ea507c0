"""Changes what budgets hold for running work, when an edit has changed its time limit."""

from msgspec.structs import replace

from queueing.model.config.budgets import Account, Budget
from queueing.model.errors import Conflict
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.workload import Workload
from queueing.store import locks
from queueing.store.scheduling import budget_accounts
from queueing.store.scheduling.backlog import StoredBacklog
from queueing.store.transaction import Transaction, as_json


def lock(transaction: Transaction, workload: Workload) -> None:
    """Takes the locks that `change` needs. They go before the workload's."""
    budgets = transaction.catalog.budgets_of(workload.cluster_queue, workload.namespace)
    locks.lock_accounts(transaction, [each.name for each in budgets])


def change(transaction: Transaction, journal: Journal, workload: Workload, seconds: int, *, is_longer: bool) -> None:
    """Holds the cost of so many more seconds, or fewer. Raises Conflict if a budget cannot pay for a longer limit.

    Writing an account makes any pass stale that has read it and would spend from it.
    """
    budgets = journal.catalog.budgets_of(workload.cluster_queue, workload.namespace)
    if not (budgets and seconds and (running := workload.running)):
        return
    stored = budget_accounts.read(transaction, [each.name for each in budgets])
    for budget in budgets:
        account, charges = stored[budget.name]
        if is_longer:
            current = replace(account, spent=dict(account.spent), held=dict(account.held))
            current.bring_up_to_date(budget, journal.now, charges)
            _require_balance(transaction, budget, current, workload, seconds)
        account.hold(running.usage, seconds)
        for queue in sorted(journal.catalog.queues_under(budget)):
            journal.wake(queue, Reason.BUDGET_SETTLED)
    transaction.run(budget_accounts.SAVE, accounts=as_json([account for account, _ in stored.values()]))


def _require_balance(
    transaction: Transaction, budget: Budget, account: Account, workload: Workload, seconds: int
) -> None:
    assert workload.running is not None
    catalog = transaction.catalog
    backlog = StoredBacklog(transaction, catalog.scheduling_group_of(workload.cluster_queue))
    claims = [
        each
        for each in backlog.budget_claims(catalog.queues_under(budget))
        if budget.namespace in (None, each.namespace) and each.priority >= workload.priority
    ]
    for limit in budget.limits:
        cost = limit.part_of(workload.running.usage) * seconds * 1000
        kept = sum(limit.part_of(each.cost) for each in claims)
        if cost > (left := max(0, account.balance(limit) - kept)):
            besides = f", besides {limit.hours(kept):g} that are kept for workloads that wait" if kept else ""
            raise Conflict(
                f"{workload}: maximumExecutionTimeSeconds: the added time costs {limit.hours(cost):g} hours of "
                f"{limit}, and Budget {budget.name} has {limit.hours(left):g} left{besides}; ask for less",
                field="maximumExecutionTimeSeconds",
            )
